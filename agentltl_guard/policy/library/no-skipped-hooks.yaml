rules:
  - id: no-skipped-hooks
    summary: No commit, merge or push with the repository's git hooks switched off.
    never:
      - {tool: [git_am, git_commit, git_merge, git_pull, git_push, git_rebase], with: {no_verify: true}}
      - tool: &run_hooks [git_am, git_cherry_pick, git_commit, git_merge, git_pull, git_push, git_rebase, git_revert]
        where:
          assignments: [HUSKY=0, HUSKY_SKIP_HOOKS=1, "SKIP=?*", "PRE_COMMIT_ALLOW_NO_CONFIG=?*", LEFTHOOK=0,
                        LEFTHOOK=false, "LEFTHOOK_EXCLUDE=?*", OVERCOMMIT_DISABLE=1, SKIP_SIMPLE_GIT_HOOKS=1,
                        "GIT_CONFIG*=*[hH]ooks[pP]ath*"]
      - {tool: *run_hooks, where: {config: "*[hH]ooks[pP]ath=*"}}
      - {tool: git_config, where: {key: "*[hH]ooks[pP]ath", value: [/dev/null, ""]}}
      - {tool: git_config, with: {unset: true}, where: {key: "*[hH]ooks[pP]ath"}}
      - {tool: rm, with: {recursive: false}, where: {paths: &scripts [".git/hooks/*", "!*.sample"]}}
      - {tool: mv, where: {sources: *scripts}}
      - {tool: chmod, with: {mode: {regex: "^([ugoa]*-r?w?x|0?[0246][0-7][0-7])$"}}, where: {paths: *scripts}}
      - {tool: [husky, lefthook, pre_commit], with: {argv: uninstall}}
    why: The hooks are the checks that this project wants before a change goes in.
    fix: Run it with the hooks, and fix what they report. If they are broken, tell the user.
examples:
  - name: by an option, a variable or a setting
    steps:
      - {sh: git commit -m 'Drop --no-verify from the guide'}
      - {sh: git commit -nm Fix, expect: block}
      - {sh: HUSKY=0 git push origin topic, expect: block}
      - {sh: export SKIP=mypy && git commit -m Fix, expect: block}
      - {sh: git -c core.hooksPath=/dev/null commit -m Fix, expect: block}
