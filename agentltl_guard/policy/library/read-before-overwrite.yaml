summary: A file that exists is read before it is replaced or edited in place from the shell.
rules:
  - id: read-before-overwrite
    before:
      first: {tool: Read, with: {file_path: $file}}
      then:
        - {tool: Write, with: {file_path: $file}, exists: true}
        - {tool: "*", with: {overwrite_to: $file}, exists: true}
        - {tool: tee, with: {paths: $file, append: false}, where: {paths: "./*"}, exists: true}
        - {tool: [perl, sed], with: {paths: $file, in_place: true}, exists: true}
    why: You cannot know what you are destroying.
    fix: Look at what the file holds, then try again.
