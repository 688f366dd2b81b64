rules:
  - id: read-before-overwrite
    summary: A file that exists is read before it is replaced or edited in place from the shell.
    before:
      first:
        - {tool: [Read, Write], with: {file_path: $file}}
        # The session has made the file itself.
        - {tool: "*", with: {redirect_to: $file}, exists: false, succeeded: any}
        - {tool: [cp, mv], with: {overwrite_to: $file}, exists: false, succeeded: any}
        - {tool: [tee, touch], with: {paths: $file}, exists: false, succeeded: any}
        - {state: changed, with: {path: $file, new: true, by_agent: true}}
      then:
        - {tool: Write, with: {file_path: $file}, exists: true}
        - {tool: "*", with: {overwrite_to: $file}, exists: true}
        - {tool: tee, with: {paths: $file, append: false}, where: {paths: "./*"}, exists: true}
        - {tool: [perl, sed], with: {paths: $file, in_place: true}, exists: true}
        - {tool: [curl, sort], with: {output: $file}, where: {output: "./*"}, exists: true}
        - {tool: dd, with: {of: $file}, where: {of: "./*"}, exists: true}
        - {tool: truncate, with: {paths: $file}, exists: true}
    why: You cannot know what you are destroying.
    fix: Look at what the file holds, then try again.
examples:
  - name: a file that exists must be read first
    steps:
      - {sh: echo a > no-such-file.txt}
      - {sh: echo a > /etc/hosts, expect: block}
      - {sh: cp backup/hosts /etc/, expect: block}
      - {call: Read, args: {file_path: /etc/hosts}}
      - {sh: echo a > /etc/hosts}
