rules:
  - id: ask-before-destructive-commands
    summary: A person approves commands that destroy files, uncommitted work or branches.
    mode: ask
    never:
      - {tool: rm, with: {recursive: true, disposable: false}}
      - {tool: find, with: {delete: true, disposable: false}}
      - {tool: find, with: {runs_rm: true, disposable: false}}
      - {tool: [git_push, rsync], with: {delete: true, dry_run: false}}
      - {tool: dd, where: {of: ["/dev/[hmsvx]*", "/dev/nvme*", "/dev/disk*"]}}
      - ["mkfs*", shred, wipefs, dropdb]
      # Uncommitted work
      - {tool: git_reset, with: {hard: true}}
      - {tool: git_clean, with: {dry_run: false}}
      - {tool: git_checkout, where: {paths: "*"}}
      - {tool: [git_checkout, git_switch, git_submodule_deinit, git_submodule_update], with: {force: true}}
      - {tool: git_restore, with: {staged: false}}
      - {tool: git_restore, with: {worktree: true}}
      - {tool: git_rm, with: {force: true, cached: false, dry_run: false}}
      - {tool: git_worktree, with: {action: remove, force: true}}
      - {tool: git_checkout_index, with: {force: true}}
      - {tool: git_read_tree, with: {argv: --reset}}
      - [git_stash_clear, git_stash_drop]
      # Branches, and the history from which they could be restored
      - {tool: git_branch, with: {force_delete: true}}
      - {tool: git_push, with: {prune: true, dry_run: false}}
      - {tool: git_update_ref, with: {argv: -d}}
      - {tool: git_gc, where: {argv: [--prune=now, --prune=all]}}
      - {tool: git_reflog, with: {action: {in: [delete, drop, expire]}, dry_run: false}}
      - {tool: [git_filter_repo, git_prune], with: {dry_run: false}}
      - [git_filter_branch, gh_release_delete, gh_repo_delete]
      # Data in databases and volumes
      - {tool: prisma, with: {argv: {in: [reset, --force-reset, --accept-data-loss]}}}
      - {tool: redis_cli, with: {command: {in: [flushall, flushdb, FLUSHALL, FLUSHDB]}}}
      - {tool: [rails, rake], with: {argv: {in: ["db:drop", "db:reset"]}}}
      - [docker_system_prune, docker_volume_prune, docker_volume_rm]
      - {tool: docker_compose_down, with: {volumes: true, dry_run: false}}
    why: There may be no way to get back what this removes.
examples:
  - name: what cannot be undone is asked about, and a dry run is not
    steps:
      - {sh: rm -rf src, expect: ask}
      - {sh: git reset --hard, expect: ask}
      - {sh: git worktree remove --force ../other, expect: ask}
      - {sh: git clean -nd}
      - {sh: git restore --staged .}
