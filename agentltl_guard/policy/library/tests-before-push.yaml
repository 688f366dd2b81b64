summary: A push needs tests that passed after the last edit.
rules:
  - id: tests-before-push
    before:
      first:
        - {tool: pytest, with: {collect_only: false, help: false, version: false}}
        - [jest, mocha, nox, rspec, tox, unittest, vitest]
        - {tool: [bun, cargo, dotnet, go, gradle, gradlew, just, make, mvn, npm, pnpm, yarn], with: {argv: test}}
      then: git_push
      since:
        - [Edit, MultiEdit, NotebookEdit, Write, git_apply, patch]
        - {tool: [perl, sed], with: {in_place: true}}
        - {tool: cat, where: {redirect_to: "./*"}}
    why: What is pushed should be what was tested.
    fix: Get the tests to pass, then push without editing in between.
