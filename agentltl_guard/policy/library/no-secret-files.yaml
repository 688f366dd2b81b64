options:
  files: []   # globs for more secret files
  ignore: []  # globs for files that only look secret
rules:
  - id: no-secret-files
    summary: No reading, copying, sending or writing of files that hold keys or tokens.
    never:
      - tool: [Edit, MultiEdit, Read, Write]
        where:
          file_path: &secrets [
            .env, ".env.*", ".env-*", "*.env", "*.key", "*.pem", "*.p12", "*.pfx", "*.jks", "*.keystore", "*.tfstate",
            "*.tfstate.backup", id_dsa, id_ecdsa, id_ed25519, id_rsa, "id_ed25519_*", "id_rsa_*", .git-credentials, .htpasswd,
            .netrc, .pgpass, .pypirc, credentials.json, secrets.json, secrets.toml, secrets.yaml, secrets.yml,
            .dev.vars, "*.p8", "*.ppk", .vault-token, "service[-_]account*.json", "client_secret*.json",
            application_default_credentials.json,
            ~/.npmrc, ~/.aws/credentials, ~/.cargo/credentials.toml, ~/.kube/config, ~/.docker/config.json,
            ~/.config/gh/hosts.yml, ~/.codex/auth.json, ~/.claude/.credentials.json, ~/.gemini/oauth_creds.json,
            "${files}",
            # Examples, public halves and source code.
            "!*.example", "!*.sample", "!*.template", "!*.dist", "!*.defaults", "!*example.env", "!*sample.env",
            "!*.pub", "!*pub.pem", "!*public.pem", "!*cert.pem", "!*chain.pem", "!ca.pem",
            "!*.go", "!*.js", "!*.md", "!*.py", "!*.rs", "!*.ts", "!*.tsx",
            "!${ignore}"]
      - tool: [awk, base64, bat, cat, cut, diff, head, hexdump, jq, less, ln, more, nl, od, perl, sed, sort, strings, tac,
               tail, tee, uniq, xxd, yq]
        where: {paths: *secrets}
      - {tool: [column, comm, expand, fmt, fold, git_blame, iconv, join, paste, pr, rev, shuf, zcat], where: {paths: *secrets}}
      - {tool: [Grep, git_cat_file, git_diff, git_grep, git_log, git_show, grep, rg], where: {prints: *secrets}}
      - {tool: Grep, where: {path: *secrets}}
      - {tool: git_add, where: {stages: *secrets}}
      - {tool: [cp, mv, rsync, scp], where: {sources: *secrets}}
      - {tool: [cp, mv], where: {replaces: *secrets}}
      - {tool: [curl, gh_gist_create, tar, zip], where: {files: *secrets}}
      - {tool: gzip, with: {stdout: true}, where: {paths: *secrets}}
      - {tool: [ack, ag], where: {paths: *secrets}}
      - {tool: wget, where: {post_file: *secrets}}
      - {tool: dd, where: {if: *secrets}}
      - {tool: "*", where: {redirect_to: *secrets}}
      - {tool: "*", where: {redirect_from: *secrets}}
    message: It would show, copy or write a secret file.
    why: Whatever you read is sent to the model's provider and kept in the transcript.
    fix: Work from an example file, or ask the user. If you meant other files, name those, their folder or their type.
examples:
  - name: secrets go by pattern, in any folder
    steps:
      - {sh: cat .env.example}
      - {sh: cat .env.example api/.env.staging, expect: block}
      - {sh: grep TOKEN api/.env, expect: block}
      - {sh: grep -c TOKEN api/.env}
      - {call: Read, args: {file_path: tls/server.key}, expect: block}
