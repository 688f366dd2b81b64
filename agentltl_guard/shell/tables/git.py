"""git and gh."""

from agentltl_guard.shell.tables.files import CONTEXT, MATCHING

# The subcommands that only answer a question, each with the options that keep it so. A hook puts these to git itself.
QUERIES = {
    "describe": "--tags --always --abbrev --long",
    "diff": "--name-only --cached --staged --diff-filter --relative -z --",
    "ls-files": "-c --cached -o --others -d --deleted -m --modified --exclude-standard --full-name -z --",
    "rev-parse": "--show-toplevel --show-prefix --show-cdup --git-dir --short --verify --abbrev-ref",
}

_MERGE = "-s,--strategy= -X,--strategy-option=* gpg_sign:-S,--gpg-sign? --abort --continue --quit"
_DIFF = """-U,--unified=? -S= -G= -O= -L=* -M,--find-renames=? -C,--find-copies=? --stat? --name-only --name-status
  --diff-filter= --output=/ --format=? --pretty=? --color=? patch:-p,-u,--patch"""
_LOG = f"""@number:max_count -n,--max-count= --skip= --since,--after= --until,--before= --author= --committer=
  --grep=* --oneline --graph --all {_DIFF}"""
_FETCH = """--all -p,--prune -t,--tags -f,--force -q,--quiet -v,--verbose --dry-run --depth= --deepen= --unshallow
  --shallow-since= --shallow-exclude= --upload-pack= --filter= --refmap= -o,--server-option=* --negotiation-tip=*"""
_FROM_FILE = "--pathspec-from-file=/"
_STASH = f"-m,--message= -u,--include-untracked -a,--all -k,--keep-index -p,--patch -S,--staged -q,--quiet {_FROM_FILE}"
_BODY = "-t,--title= -b,--body= -F,--body-file=/"

TABLE = f"""
git: @local @cd:cwd cwd:-C=~ config:-c,--config-env=* -P,--no-pager -p,--paginate --git-dir=/ --work-tree=/
  --namespace= --exec-path=? --bare --attr-source=
git add: @deep @pathspec -A,--all -u,--update -p,--patch -f,--force -n,--dry-run -N,--intent-to-add -i,--interactive
  -v,--verbose --chmod= {_FROM_FILE} <paths*/>
git stage: =git add
git am: @argv --directory=/ -p= -C= --exclude=* --include=* --whitespace= --abort --continue --skip
  -n,--no-verify <patches*/>
git apply: --check --index --cached -R,--reverse strip:-p= -C= --directory=/ three_way:-3,--3way --exclude=*
  --include=* --whitespace= --stat -v,--verbose <patches*/> @adds:paths
git bisect: @argv
git bisect run: @argv @posix @runs @how:repeatedly
git blame: @argv -L=* -S= --contents=/ --ignore-rev=* --ignore-revs-file=/ <paths*/>
git branch: -d,--delete force_delete:-D -f,--force move:-m,-M,--move copy:-c,-C,--copy -a,--all -r,--remotes -l,--list
  -v,--verbose -u,--set-upstream-to= -t,--track=? --show-current --sort= --format= --points-at= --contains=
  --no-contains= --merged= --no-merged= <branches*>
git checkout: @deep @pathspec
  new_branch:-b= reset_branch:-B= --orphan= -f,--force -d,--detach -t,--track=? -p,--patch -m,--merge
  --ours --theirs -q,--quiet --conflict= {_FROM_FILE} <targets*~> <--paths*/>
git checkout-index: @argv -f,--force -a,--all <paths*/>
git cherry-pick|revert: -n,--no-commit -e,--edit --no-edit -m,--mainline= signoff:-s,--signoff --strategy=
  -X,--strategy-option=* gpg_sign:-S,--gpg-sign? --abort --continue --skip --cleanup= <commits*>
git clean: @deep @pathspec -f,--force directories:-d ignored:-x only_ignored:-X -n,--dry-run -i,--interactive -q,--quiet
  -e,--exclude=* <paths*/>
git clone: -b,--branch= --depth= --recursive,--recurse-submodules? --bare --mirror -o,--origin= -c,--config=*
  -j,--jobs= --filter= --reference= --template= --separate-git-dir=/ -u,--upload-pack= --shallow-since= -q,--quiet
  <repository~> <directory/>
git commit: -m,--message=* message_file:-F,--file=~ -a,--all --amend --no-edit -e,--edit -n,--no-verify --allow-empty
  --allow-empty-message -s,--signoff -S,--gpg-sign? --author= --date= -q,--quiet -v,--verbose -C,--reuse-message=
  -c,--reedit-message= --fixup= --squash= --trailer=* -t,--template=/ --cleanup= -u,--untracked-files=? -p,--patch
  -i,--include -o,--only --dry-run {_FROM_FILE} <paths*/>
git commit-tree: @argv parents:-p=* message:-m=* message_file:-F=~ gpg_sign:-S? <tree>
git config: --global --system --local -f,--file=/ --unset --unset-all --add --get --get-all --replace-all -l,--list
  -e,--edit -t,--type= --default= --blob= <key> <value>
git credential: <action>
git diff: staged:--staged,--cached {_DIFF} <targets*~> <--paths*/>
git fetch: {_FETCH} -j,--jobs= <remote> <refspecs*>
git cat-file|describe|filter-branch|gc|ls-files|merge-base|notes|rev-parse|symbolic-ref|update-ref: @argv
git filter-repo|prune: @argv -n,--dry-run <names*>
git reflog: @argv -n,--dry-run <action> <names*>
git grep: @argv @deep @pathspec {MATCHING} -E,--extended-regexp -P,--perl-regexp --name-only --no-index
  --no-exclude-standard {CONTEXT} <pattern!regexp,file> <paths*/>
git worktree: @argv -f,--force -b= -B= --reason= <action> <names*>
git init: -b,--initial-branch= --bare --template= --separate-git-dir=/ -q,--quiet <directory/>
git log: {_LOG} <targets*~>
git merge: --no-ff --ff --ff-only --squash --no-commit --no-edit --no-verify -m,--message= message_file:-F,--file=~
  --into-name= --cleanup= {_MERGE} <branches*>
git mv: @deep -f,--force -n,--dry-run <paths*/>
git pull: {_FETCH} -r,--rebase? --ff --ff-only --no-ff --autostash --no-verify {_MERGE} <remote> <refspecs*>
git push: -f,--force --force-with-lease? --force-if-includes -u,--set-upstream -d,--delete --tags --follow-tags
  all:--all,--branches --mirror --prune -n,--dry-run --no-verify --atomic -q,--quiet -v,--verbose -o,--push-option=*
  --repo= --receive-pack,--exec= --recurse-submodules= --signed=? <remote> <refspecs*>
git rebase: @runs:rebase -i,--interactive --onto= --skip --root --autosquash --autostash --no-verify -x,--exec=* -C=
  --whitespace= --empty= {_MERGE} <targets*>
git remote: -v,--verbose
git remote add: -t,--track=* -m,--master= -f,--fetch <name> <url>
git remote remove: <name>
git remote rm: =git remote remove
git remote set-url: --push --add --delete <name> <url>
git reset: @deep @pathspec
  --hard --soft --mixed --merge --keep -p,--patch -q,--quiet {_FROM_FILE} <targets*~> <--paths*/>
git restore: @deep @pathspec
  -S,--staged -W,--worktree -s,--source= --conflict= -p,--patch --ours --theirs {_FROM_FILE} <paths*/>
git rm: @deep:recursive @pathspec recursive:-r -f,--force --cached -n,--dry-run -q,--quiet {_FROM_FILE} <paths*/>
git show: {_LOG} <objects*~>
git stash: @local {_STASH} <paths*/>
git stash push|save: @deep {_STASH} <paths*/>
git stash apply|pop|drop|show: --index -q,--quiet <stash>
git stash clear|list:
git status: -s,--short -b,--branch --porcelain=? -u,--untracked-files=? <paths*/>
git submodule: -q,--quiet
git submodule add: -b,--branch= -f,--force --name= --depth= --reference= <url> <path/>
git submodule absorbgitdirs|deinit|init|status|sync: -f,--force --all --recursive --cached <paths*/>
git submodule foreach: @posix @runs:script @how:repeatedly --recursive <command*>
git submodule update: --init --recursive --remote -f,--force --checkout --rebase --merge -N,--no-fetch --depth=
  -j,--jobs= --reference= <paths*/>
git subtree: @argv @runs:subtree -P,--prefix= -m,--message= -b,--branch= --annotate= --onto= <action> <names*>
git switch: -c,--create= -C,--force-create= --orphan= -d,--detach force:-f,--force,--discard-changes -m,--merge
  -t,--track=? --conflict= <branch>
git tag: -a,--annotate -d,--delete -f,--force -l,--list -s,--sign -m,--message= message_file:-F,--file=~
  -u,--local-user= -n=? --sort= --format= --contains= --merged= --points-at= --cleanup= <names*>
gh: @exact -R,--repo=
gh api: -X,--method= -f,--raw-field=* -F,--field=*~ -H,--header=* --input=/ -q,--jq= -t,--template= --hostname=
  -p,--preview=* --cache= <endpoint>
gh auth login|logout|refresh|status|token: --with-token -h,--hostname= -s,--scopes= -t,--show-token -u,--user=
gh gist create: -p,--public -d,--desc= -f,--filename= <files*/>
gh issue close|view: -c,--comment= -r,--reason= --json= -q,--jq= <issue>
gh issue create: {_BODY} -a,--assignee=* -l,--label=* -m,--milestone= -p,--project=*
gh issue list:
gh pr checkout|close|view: -d,--delete-branch -f,--force -b,--branch= --comment= --json= -q,--jq= <pr>
gh pr create: {_BODY} -B,--base= -H,--head= -d,--draft -f,--fill -a,--assignee=* -l,--label=* -r,--reviewer=*
gh pr new: =gh pr create
gh pr list:
gh pr merge: -m,--merge -s,--squash -r,--rebase --admin --auto -d,--delete-branch -t,--subject= -b,--body=
  -F,--body-file=/ -A,--author-email= --match-head-commit= <pr>
gh release create: -t,--title= -n,--notes= -F,--notes-file=/ -d,--draft -p,--prerelease --target= <tag> <files*/>
gh release delete: -y,--yes --cleanup-tag <tag>
gh repo clone: <repo> <directory/>
gh repo create: --public --private --internal -d,--description= -s,--source=/ -r,--remote= -p,--template= <name>
gh repo delete|edit|view: --yes --visibility= -d,--description= --default-branch= --json= <repo>
gh secret delete|list|set: -b,--body= -f,--env-file=/ -e,--env= -o,--org= -a,--app= -r,--repos= <name>
"""
