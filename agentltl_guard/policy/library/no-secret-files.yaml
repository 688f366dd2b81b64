summary: No reading, copying, sending or writing of files that hold keys or tokens.
rules:
  - id: no-secret-files
    never:
      - tool: [Edit, MultiEdit, Read, Write]
        where:
          file_path: &secrets [.env, .env.local, .env.prod, .env.production, id_ecdsa, id_ed25519, id_rsa, "*.p12",
                               "*.tfstate", .git-credentials, .netrc, .pgpass, .pypirc, ~/.npmrc, ~/.aws/credentials,
                               ~/.kube/config, ~/.docker/config.json, ~/.config/gh/hosts.yml, ~/.codex/auth.json,
                               ~/.claude/.credentials.json]
      - tool: [awk, base64, bat, cat, cut, diff, head, hexdump, less, ln, more, nl, od, sed, sort, strings, tac, tail, tee, xxd]
        where: {paths: *secrets}
      - {tool: [cp, curl, mv, rsync, scp], where: {"*": *secrets}}
      - {tool: Grep, where: {path: *secrets}}
      - {tool: "*", where: {redirect_to: *secrets}}
      - {tool: "*", where: {redirect_from: *secrets}}
      # By name only: a glob would also refuse every search of the folders above.
      - {tool: [grep, rg], with: {files_with_matches: false, paths: {in: *secrets}}}
      - {tool: git_add, with: {paths: {in: *secrets}}}
    why: Whatever you read is sent to the model's provider and kept in the transcript.
    fix: Work from an example file, or ask the user. If you meant other files, write their names out.
