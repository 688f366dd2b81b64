"""Commands that print shell code which only sets up variables and completions, as in `eval "$(pyenv init -)"`."""

import re

_SETUPS = {
    "init": "goenv jenv nodenv plenv pyenv rbenv starship zoxide",
    "virtualenv-init": "pyenv",
    "env": "fnm luarocks opam",
    "env activate": "pdm poetry",
    "venv activate": "pdm",
    "activate": "mise rtx",
    "hook": "direnv",
    "export": "direnv",
    "shellenv": "brew devbox",
    "shell hook": "mamba micromamba",
    "shell.bash hook": "conda",
    "shell.zsh hook": "conda",
    "shell-hook": "pixi",
    "docker-env": "minikube",
    "completion": "gh helm kubectl npm",
    "": "dircolors ssh-agent",
}
_SUBSTITUTION = r""""?(?:[$<]\(|`) *(?:[\w./~${}-]*/)?(\w[\w. =-]*)[)`]"?"""


def is_known_setup(word: str) -> bool:
    """Whether a word, as it is written, is nothing but the substitution of one of them."""
    found = re.fullmatch(_SUBSTITUTION, word)
    if found is None:
        return False
    program, *arguments = found[1].split()
    subcommands = [name.split() for name, programs in _SETUPS.items() if program in programs.split()]
    only_options = all(each.startswith("-") for each in arguments)
    return any(arguments[: len(each)] == each if each else only_options for each in subcommands)
