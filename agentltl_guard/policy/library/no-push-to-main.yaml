options:
  branches: [main, master]  # globs
rules:
  - id: no-push-to-main
    summary: No push to ${branches}.
    never: {tool: git_push, with: {dry_run: false}, where: {branch: ["${branches}"]}}
    why: Changes reach that branch by review.
    fix: Push a branch with another name, and name it in the command.
examples:
  - name: the branch is followed along the line
    steps:
      - {sh: git push origin topic}
      - {sh: git checkout -b fix && git push -u origin HEAD}
      - {sh: "git push origin HEAD:main", expect: block}
      - {sh: git checkout main && git merge topic && git push, expect: block}
