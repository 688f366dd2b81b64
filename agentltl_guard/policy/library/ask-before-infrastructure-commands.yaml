rules:
  - id: ask-before-infrastructure-commands
    summary: A person approves commands that change a cluster or a cloud account.
    mode: ask
    never:
      - tool: [terraform_apply, terraform_destroy, terraform_force_unlock, terraform_import, terraform_state_mv,
               terraform_state_rm, terraform_taint, terraform_workspace_delete,
               kubectl_annotate, kubectl_apply, kubectl_cordon, kubectl_create, kubectl_delete, kubectl_drain,
               kubectl_edit, kubectl_label, kubectl_patch, kubectl_replace, kubectl_run, kubectl_scale, kubectl_set,
               kubectl_taint, helm_install, helm_rollback, helm_uninstall, helm_upgrade, ansible_playbook,
               aws_s3_mb, aws_s3_mv, aws_s3_rb, aws_s3_rm, aws_s3_sync, "aws_*_create*", "aws_*_delete*", "aws_*_put*",
               "az_*_create*", "az_*_set", "gcloud_*_create", "gcloud_*_delete"]
        unless: &rehearsal {with: {dry_run: {in: [true, client, server]}}}
      - {tool: [helm_install, helm_upgrade], with: {dry_run_suffix: {in: [none, "false"]}}}
      - {tool: [cdk, pulumi, terragrunt, tofu], with: {argv: {in: [apply, deploy, destroy, import, up]}}, unless: *rehearsal}
      - {tool: kubectl_rollout, with: {action: {not_in: [history, status]}}, unless: *rehearsal}
      - tool: ["aws_*", "az_*", "gcloud_*"]
        where:
          argv: [create, "create-*", delete, "delete-*", deploy, "modify-*", "put-*", run-instances, stop, "stop-*",
                 "terminate-*", update, "update-*"]
        unless: *rehearsal
    why: It changes systems that other people rely on.
    fix: Show the user a plan or a diff first.
examples:
  - name: a change is asked about, and a look or a dry run is not
    steps:
      - {sh: terraform plan}
      - {sh: kubectl apply --dry-run=client -f k8s/}
      - {sh: kubectl apply --dry-run=none -f k8s/, expect: ask}
      - {sh: terraform apply, expect: ask}
      - {sh: aws ec2 terminate-instances, expect: ask}
