"""Containers, infrastructure, cloud CLIs and secret stores."""

_PROCESS = "-d,--detach -i,--interactive -t,--tty --privileged -u,--user= -w,--workdir= -e,--env=* --env-file=*~"
_RUN = f"""@posix {_PROCESS} --rm --name= --network,--net= -v,--volume=* --mount=* -p,--publish=* --entrypoint=
  -h,--hostname= -l,--label=* -m,--memory= --cpus= --gpus= --platform= --restart= --pull= --cap-add=* --cap-drop=*
  --device=* --add-host=* --dns=* --expose=* --link=* --pid= --ipc= --security-opt=* --shm-size= --tmpfs=* --ulimit=*
  --volumes-from=* --log-driver= --log-opt=* --group-add=* --runtime= --userns= -a,--attach=* <image> <command*>"""
_BUILD = "-t,--tag=* -f,--file=/ --no-cache --pull --push --build-arg=* --target= --platform= --secret=* <path~>"
_SELECT = "-f,--filename=*~ -k,--kustomize=~ -l,--selector= --field-selector= -o,--output= --all -R,--recursive"
_CHANGE = f"{_SELECT} --dry-run=? --force --grace-period= --timeout="
_CHART = """-f,--values=*~ --set=* --set-string=* --set-file=*~ --set-json=* --dry-run? --wait -i,--install --atomic
  --create-namespace --force --version= --timeout= --repo= -o,--output= <release> <chart~>"""
_PLAN = "-auto-approve -destroy -target=* -replace=* -var=* -var-file=*~ -out=~ -parallelism= -lock-timeout= -state=~"
_KEY = "input:-in=/ output:-out=/ -text -noout -passin= -passout= -pubout -inform= -outform="
_VAULT = "-field= -format= -mount= -version="

TABLE = f"""
docker: @local @exact -H,--host= -c,--context= --config=/ -l,--log-level= -D,--debug --tlscacert=/ --tlscert=/
  --tlskey=/
docker build: {_BUILD}
docker run|create: {_RUN}
docker exec: @posix {_PROCESS} --detach-keys= <container> <command*>
docker cp: <source~> <destination/>
docker images|ps: -a,--all -q,--quiet -f,--filter=* --format=
docker inspect: -f,--format= --type= <names*>
docker kill|restart|start|stop: -s,--signal= -t,--time,--timeout= <containers*>
docker login: -u,--username= -p,--password= --password-stdin <server>
docker logs: -f,--follow -n,--tail= --since= --until= <container>
docker pull|push: -a,--all-tags --platform= <image>
docker rm: -f,--force -v,--volumes <containers*>
docker rmi: -f,--force <images*>
docker tag: <source> <target>
docker network create: -d,--driver= --subnet=* <name>
docker network ls:
docker network rm: -f,--force <networks*>
docker system df|prune: -a,--all -f,--force --volumes --filter=*
docker volume create: -d,--driver= -o,--opt=* <name>
docker volume ls|prune: -a,--all -f,--force --filter=*
docker volume rm: -f,--force <volumes*>
docker volume remove: =docker volume rm
docker buildx build: =docker build
docker image build: =docker build
docker image pull: =docker pull
docker image push: =docker push
docker image rm|remove: =docker rmi
docker image inspect: =docker inspect
docker container run: =docker run
docker container exec: =docker exec
docker container inspect: =docker inspect
docker container kill: =docker kill
docker container stop: =docker stop
docker container rm|remove: =docker rm
docker-compose: =docker compose
docker compose: -f,--file=*/ -p,--project-name= --env-file=~ --profile=* --project-directory=~ --ansi= --progress=
  --parallel= --dry-run --compatibility
docker compose build|pull: --no-cache --pull --build-arg=* <services*>
docker compose config: -q,--quiet --format= -o,--output=/ <services*>
docker compose down: -v,--volumes --rmi= --remove-orphans -t,--timeout= <services*>
docker compose exec|run: @posix {_PROCESS} no_tty:-T,--no-TTY,--no-tty --rm -v,--volume=* -p,--publish=* --name=
  --entrypoint= --index= <service> <command*>
docker compose logs: -f,--follow -n,--tail= --since= <services*>
docker compose ps|restart|start|stop: -a,--all -t,--timeout= --format= <services*>
docker compose rm: -f,--force -v,--volumes -s,--stop <services*>
docker compose up: -d,--detach --build --force-recreate --remove-orphans --scale=* --pull= -t,--timeout= <services*>
kubectl: @exact -n,--namespace= --context= --kubeconfig=~ -A,--all-namespaces verbosity:-v,--v= --cluster= --user=
  -s,--server= --token= --as= --as-group=* --request-timeout= --cache-dir= --certificate-authority=/
  --client-certificate=/ --client-key=~ --insecure-skip-tls-verify --dry-run=? dry_run:-h,--help
kubectl apply: {_CHANGE} --prune --server-side --field-manager=
kubectl create: {_CHANGE} --from-literal=* --from-file=*~ --from-env-file=*~ --docker-password= --image=
  <resource> <names*>
kubectl delete: {_CHANGE} --now --cascade=? --wait <resource> <names*>
kubectl describe|get: {_SELECT} -w,--watch --sort-by= --template= -L,--label-columns=* --raw= <resource> <names*>
kubectl edit|patch|replace|label|annotate: @argv {_CHANGE} -p,--patch= --type= <resource> <names*>
kubectl scale: {_CHANGE} --replicas= --current-replicas= <resource> <names*>
kubectl cordon|drain|uncordon: {_CHANGE} --ignore-daemonsets --delete-emptydir-data --pod-selector= <nodes*>
kubectl exec: -i,--stdin -t,--tty -c,--container= -f,--filename=*~ <pod> <command*>
kubectl logs: -f,--follow -c,--container= -l,--selector= --tail= --since= -p,--previous <names*>
kubectl port-forward: --address= <target> <ports*>
kubectl rollout: {_CHANGE} --to-revision= --revision= <action> <resource> <names*>
kubectl config current-context|get-contexts|use-context: <name>
kubectl config set-credentials: --username= --password= <name>
kubectl config view: --raw --minify --flatten -o,--output=
helm: @exact -n,--namespace= --kube-context= --kubeconfig=~ --debug dry_run:-h,--help
helm install|upgrade|template: {_CHART}
helm get all|manifest|values: -a,--all -o,--output= --revision= <release>
helm list: -A,--all-namespaces -o,--output=
helm ls: =helm list
helm rollback: --dry-run --force --wait --timeout= <release> <revision>
helm uninstall: --dry-run --keep-history --wait --timeout= <releases*>
helm delete|del|un: =helm uninstall
terraform: @single @exact @cd:chdir -chdir=~ dry_run:-help,-h
terraform apply|destroy|plan: {_PLAN} <plan~>
terraform console|validate: -var=* -var-file=*~ -json
terraform fmt: -check -recursive <paths*/>
terraform import: -var=* -var-file=*~ <address> <id>
terraform init: -upgrade -reconfigure -migrate-state -backend-config=*~
terraform output: -raw -json -state=~ <name>
terraform show: -json <path/>
terraform state list|pull|rm: -dry-run -state=~ <addresses*>
terraform state mv: -dry-run <source> <destination>
terraform state show: <address>
terraform workspace delete|list|new|select: -force <name>
ansible-playbook: @argv @exact dry_run:-C,--check,--syntax-check,--list-hosts,--list-tags,--list-tasks,-h,--help
  <playbooks*~>
cdk|pulumi|terragrunt|tofu: @argv @exact dry_run:--preview-only,-h,-help,--help <words*>
aws: --profile= --region= --output= --query= --endpoint-url= --ca-bundle=/ --color= --cli-read-timeout= --debug
  --cli-connect-timeout= --cli-binary-format= --no-cli-pager --no-paginate --no-verify-ssl dry_run:--dry-run,--dryrun
aws configure export-credentials|list: --format=
aws configure get|set: <key> <value>
aws ecr get-login-password:
aws iam create-access-key|create-login-profile|list-access-keys: --user-name= --password=
aws kms decrypt: --ciphertext-blob= --key-id=
aws s3 cp|mv|sync: --recursive --delete --exclude=* --include=* --acl= --storage-class= <source~> <destination~>
aws s3 ls|rm: --recursive --exclude=* --include=* <path>
aws s3 mb|rb: --force <bucket>
aws secretsmanager batch-get-secret-value|list-secrets: --secret-id-list=* --filters=
aws secretsmanager create-secret|delete-secret|get-secret-value|put-secret-value: --name= --secret-id= --secret-string=
  --secret-binary= --version-stage= --force-delete-without-recovery
aws ssm get-parameter|get-parameters|get-parameters-by-path: --name= --names=* --path= --with-decryption --recursive
aws ssm put-parameter: --name= --value= --type= --overwrite
aws sts assume-role|get-caller-identity|get-session-token: --role-arn= --role-session-name= --duration-seconds=
az: dry_run:-h,--help,--what-if --subscription= -o,--output= --query= --debug --verbose -g,--resource-group= -n,--name=
az login: -u,--username= -p,--password= --service-principal -t,--tenant=
az account get-access-token|list|show: --resource= --scope=
az acr credential show:
az acr login: -u,--username= -p,--password= -t,--expose-token
az ad sp create-for-rbac: --role= --scopes=
az ad sp credential reset: --id=
az aks get-credentials: -a,--admin -f,--file=/
az keyvault key download: --vault-name= -f,--file=/
az keyvault secret download|list|set|show: --vault-name= --id= --value= -f,--file=/
az storage account keys list: -n,--account-name=
az storage account show-connection-string:
gcloud: @exact --project= --account= --verbosity= --log-http --configuration= --format= -q,--quiet --billing-project=
  --impersonate-service-account= --region= --zone= dry_run:-h,--help,--dry-run
gcloud auth activate-service-account|list|login|print-access-token|print-identity-token: --key-file=~ --cred-file=~
  --no-launch-browser --audiences=
gcloud auth application-default login|print-access-token:
gcloud config list|set: <property> <value>
gcloud container clusters get-credentials|list: <cluster>
gcloud iam service-accounts list:
gcloud iam service-accounts keys create|list: --iam-account= <output_file~>
gcloud secrets create|delete|describe|list: --data-file=~ <secret>
gcloud secrets versions access: --secret= --out-file=~ <version>
gcloud secrets versions add|list: --data-file=~ <secret>
heroku: @exact -a,--app= -r,--remote=
heroku config: -s,--shell -j,--json
heroku config:get: <key>
heroku config:set: <values*>
heroku auth:token:
vercel: @exact -t,--token= -S,--scope=
vercel env add|ls|rm: <name> <environment>
vercel env pull: --environment= -y,--yes <file/>
doppler: @exact -p,--project= -c,--config= -t,--token=
doppler run: @posix @runs script:--command= --preserve-env <command*>
doppler secrets: --raw
doppler secrets download: --no-file --format= <file/>
doppler secrets get: --plain <names*>
doppler secrets set: <values*>
vault: @single @exact -address= -namespace=
vault read: {_VAULT} <path>
vault write: {_VAULT} <path> <data*~>
vault kv delete|get|list|put: {_VAULT} <path> <data*~>
vault login: -method= <data*>
vault print token:
vault token create|lookup: -policy=* -ttl= -field= <token>
age: -d,--decrypt -e,--encrypt -i,--identity=*~ -o,--output=/ -r,--recipient=* -p,--passphrase <files*/>
ansible-vault: --vault-password-file,--vault-pass-file=~ --vault-id=
ansible-vault decrypt|edit|encrypt|view: --output=/ <files*/>
ansible-vault encrypt_string: -n,--name= <value>
gpg: -d,--decrypt -e,--encrypt -o,--output=/ -r,--recipient=* --export --export-secret-keys --export-secret-subkeys
  -a,--armor --batch --passphrase= --passphrase-file=/ -u,--local-user= --homedir=/ <files*/>
gpg2: =gpg
sops: -d,--decrypt -e,--encrypt -i,--in-place --output=/ --extract= --input-type= --output-type= <files*/>
openssl: @single @exact
openssl ec|pkey|rsa|x509: {_KEY}
openssl enc: decrypt:-d input:-in=/ output:-out=/ password:-k= -pass=
openssl pkcs12: {_KEY} -nodes,-noenc -export
openssl rand: -hex -base64 output:-out=/ <bytes>
bw: @exact --session= --raw
bw export: --output=/ --format=
bw get|list: <object> <id>
bw unlock: --passwordenv= --passwordfile=~
op: @exact --account= --format=
op inject|read: -i,--in-file=~ -o,--out-file=~ <reference>
op item get|list: --fields= --reveal --vault= <item>
op run: @posix @runs --env-file=*~ --no-masking <command*>
op signin:
pass: @default:show
pass edit|generate|insert|rm|show: -c,--clip? -m,--multiline -f,--force -r,--recursive <name> <length>
pass ls: <subfolder>
pass list: =pass ls
pass cp|find|git|grep|init|mv: @argv
secret-tool lookup|search|store: --all --unlock --label= <attributes*>
security dump-keychain: decrypt:-d <keychain>
security find-generic-password|find-internet-password: print_password:-w show_password:-g service:-s= account:-a=
  label:-l= <keychain>
mysql: -u,--user= -h,--host= -P,--port= -D,--database= -e,--execute= -p,--password? -S,--socket= <database>
mariadb: =mysql
psql: -U,--username= -h,--host= -p,--port= -d,--dbname= -c,--command=* -f,--file=/ -W,--password -v,--set,--variable=*
  -o,--output=/ -F,--field-separator= <database> <user>
redis-cli: @posix @exact password:-a,--pass= uri:-u= host:-h= port:-p= --user= database:-n= <command*>
"""
