summary: A person approves commands that change a cluster or a cloud account.
rules:
  - id: ask-before-infrastructure-commands
    mode: ask
    never:
      - [terraform_apply, terraform_destroy, terraform_force_unlock, terraform_import, terraform_state_mv,
         terraform_state_rm, terraform_taint, terraform_workspace_delete]
      - {tool: [cdk, pulumi, terragrunt, tofu], with: {argv: {in: [apply, deploy, destroy, import, up]}}}
      - [kubectl_annotate, kubectl_apply, kubectl_cordon, kubectl_create, kubectl_delete, kubectl_drain, kubectl_edit,
         kubectl_label, kubectl_patch, kubectl_replace, kubectl_run, kubectl_scale, kubectl_set, kubectl_taint]
      - {tool: kubectl_rollout, with: {action: {not_in: [history, status]}}}
      - [helm_install, helm_rollback, helm_uninstall, helm_upgrade, ansible_playbook]
      - [aws_s3_mb, aws_s3_mv, aws_s3_rb, aws_s3_rm, aws_s3_sync, "aws_*_create*", "aws_*_delete*", "aws_*_put*",
         "az_*_create*", "az_*_set", "gcloud_*_create", "gcloud_*_delete"]
      - tool: ["aws_*", "az_*", "gcloud_*"]
        where:
          argv: [create, "create-*", delete, "delete-*", deploy, "modify-*", "put-*", run-instances, stop, "stop-*",
                 "terminate-*", update, "update-*"]
    why: It changes systems that other people rely on.
    fix: Show the user a plan or a diff first.
