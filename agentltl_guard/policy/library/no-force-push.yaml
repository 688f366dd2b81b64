rules:
  - id: no-force-push
    summary: No forced push, by --force, --mirror or a +refspec. --force-with-lease passes.
    never: {tool: git_push, with: {force: true, dry_run: false}}
    why: It can erase commits that others have pushed.
    fix: Rebase on the remote branch and push without force. On a branch of your own, --force-with-lease is allowed.
examples:
  - name: only a push that may erase the work of others is refused
    steps:
      - {sh: git push origin topic}
      - {sh: git push --force-with-lease origin topic}
      - {sh: git push --force origin topic, expect: block}
      - {sh: git push origin +topic, expect: block}
