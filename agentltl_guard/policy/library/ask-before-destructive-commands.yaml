summary: A person approves commands that destroy files, uncommitted work or branches.
rules:
  - id: ask-before-destructive-commands
    mode: ask
    never:
      - {tool: rm, with: {recursive: true}}
      - {tool: [find, rsync, git_push], with: {delete: true}}
      - {tool: dd, where: {of: ["/dev/[hmsvx]*", "/dev/nvme*", "/dev/disk*"]}}
      - ["mkfs*", shred, wipefs, dropdb]
      - {tool: git_reset, with: {hard: true}}
      - {tool: git_clean, with: {dry_run: false}}
      - {tool: git_checkout, where: {paths: "*"}}
      - {tool: [git_checkout, git_switch], with: {force: true}}
      - {tool: git_restore, with: {staged: false}}
      - {tool: git_restore, with: {worktree: true}}
      - {tool: git_branch, with: {force_delete: true}}
      - [git_filter_branch, git_filter_repo, git_stash_clear, git_stash_drop, gh_release_delete, gh_repo_delete]
      - [docker_system_prune, docker_volume_prune, docker_volume_rm]
      - {tool: docker_compose_down, with: {volumes: true}}
    why: There may be no way to get back what this removes.
