options:
  tests: [any test command]  # or the project's own, such as `just ci`
  ignore: []                 # globs for files whose changes need no tests
rules:
  - id: tests-before-push
    summary: A push needs tests that passed after the last edit.
    before:
      first: ["${commands:tests}"]
      then: {tool: git_push, with: {dry_run: false}}
      since:
        - {tool: "*", where: {edits: &tested ["*", "!*.log", "!${ignore}"]}, succeeded: true}
        - {state: changed, where: {path: *tested}}
    message: No tests have passed since the last edit.
    why: What is pushed should be what was tested.
    fix: "Get this to pass, then push without editing in between: ${tests}."
examples:
  - name: only a run that passed after the last edit counts
    steps:
      - {sh: npx jest --version}
      - {sh: git push, expect: block}
      - {sh: uv run pytest && git push}
      - {call: Edit, args: {file_path: src/a.py}}
      - {sh: pytest | tail && git push, expect: block, says: pipefail}
      - {sh: npm run test:unit}
      - {sh: git push}
