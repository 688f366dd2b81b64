summary: An agent that has edited files does not stop until tests have passed.
rules:
  - id: tests-before-finishing
    finally:
      call:
        - {tool: pytest, with: {collect_only: false, help: false, version: false}}
        - [jest, mocha, nox, rspec, tox, unittest, vitest]
        - {tool: [bun, cargo, dotnet, go, gradle, gradlew, just, make, mvn, npm, pnpm, yarn], with: {argv: test}}
      since:
        - [Edit, MultiEdit, NotebookEdit, Write, git_apply, patch]
        - {tool: [perl, sed], with: {in_place: true}}
        - {tool: cat, where: {redirect_to: "./*"}}
    why: An edit is not done until it has been tested.
    fix: Get the tests to pass, or tell the user why they cannot.
