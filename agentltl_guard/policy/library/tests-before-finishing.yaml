options:
  tests: [any test command]  # or the project's own, such as `just ci`
  ignore: []                 # globs for files whose changes need no tests
rules:
  - id: tests-before-finishing
    summary: An agent that has edited files does not stop until tests have passed.
    finally:
      call: ["${commands:tests}"]
      since:
        - {tool: "*", where: {edits: &tested ["*", "!*.log", "!${ignore}"]}, succeeded: true}
        - {state: changed, with: {by_agent: true}, where: {path: *tested}}
    message: No tests have passed since the last edit.
    why: An edit is not done until it has been tested.
    fix: "Get this to pass, or tell the user why it cannot: ${tests}."
examples:
  - name: an edit is owed a test
    steps:
      - {call: Edit, args: {file_path: src/lib.rs}}
      - {sh: cargo test --no-run}
      - {finish: completed, expect: block}
      - {sh: cargo test}
      - {finish: completed}
