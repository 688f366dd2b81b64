summary: No push that names main or master, or that sends every branch.
rules:
  - id: no-push-to-main
    never:
      - {tool: git_push, where: {refspecs: ["*:main", "*:master", main, master, "*heads/main", "*heads/master", "[*]*", ":"]}}
      - {tool: git_push, with: {all: true}}
      - {tool: git_push, with: {mirror: true}}
    why: Changes reach the main branch by review.
    fix: Push a branch with another name.
