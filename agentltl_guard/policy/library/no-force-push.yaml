summary: No forced push, by --force, --mirror or a +refspec. --force-with-lease passes.
rules:
  - id: no-force-push
    never: {tool: git_push, with: {force: true}}
    why: It can erase commits that others have pushed.
    fix: Rebase on the remote branch and push without force. On a branch of your own, --force-with-lease is allowed.
