"""Wrappers, interpreters, test runners and package managers.

A wrapper's option has a meaning by its name: `idle` runs nothing, `aside` does not wait, `script` is a script to run,
`as_script` makes one of the operands, `shell` starts a shell, and `split` is env's -S.
"""

# Commands that print one of a tool's own folders, as globs.
FOLDER_QUERIES = (
    *("go env GOPATH", "go env GOROOT", "go env GOBIN", "go env GOMODCACHE", "go env GOCACHE", "rustc --print sysroot"),
    *("npm root*", "npm prefix*", "npm bin*", "pnpm root*", "pnpm bin*", "yarn bin*", "brew --prefix*"),
    *("poetry env info -p", "poetry env info --path", "pipenv --venv", "pyenv root", "pyenv prefix", "uv cache dir"),
    *("go list *-f {{.Dir}} *", "python -c *print(site.getsitepackages()[[]0])", "python -c *print(*.__path__[[]0])"),
    *("python -c *print(os.path.dirname(*.__file__))", "python -c *print(sys.prefix)"),
)
# Those that print where a module's source is, with its extension.
MODULE_QUERIES = {
    "python -c *print(*.__file__)": "py",
    "python -c *print(inspect.get*file(*))": "py",
    "node -p require.resolve(*)": "js",
}

_RUNS = "@argv @posix @runs"
_IDLE = "idle:--help,--version"
_UV = """@exact @cd:directory --directory= --project= --cache-dir= --config-file= --color= --allow-insecure-host=
  -q,--quiet -v,--verbose -n,--no-cache --offline --no-progress --no-config --native-tls idle:-h,--help"""
_UV_RUN = """--from= -w,--with= --with-editable= --with-requirements= -p,--python= --package= --extra= --no-extra=
  --group= --no-group= --only-group= --env-file= --index= --default-index= -i,--index-url= --extra-index-url=
  -f,--find-links= --index-strategy= --resolution= --prerelease= --exclude-newer= --link-mode= -P,--upgrade-package=
  --reinstall-package= --refresh-package= --all-extras --all-groups --all-packages --dev --no-dev --only-dev --frozen
  --no-default-groups --locked --no-sync --isolated --active --no-project --no-editable --exact --no-env-file --refresh
  -U,--upgrade --reinstall --no-index --no-build --no-sources --managed-python --no-managed-python -m,--module
  -s,--script-file,--script --compile-bytecode --inexact --only-binary= --python-platform="""
_NPX = f"""@exact -p,--package= script:-c,--call= -y,--yes --no --no-install -q,--quiet --silent -w,--workspace=
  --workspaces --prefer-offline --offline --registry= --loglevel= --prefix= --cache= --ignore-existing --bun
  {_IDLE}"""
_INDEX = "-i,--index-url= --extra-index-url=* -f,--find-links=* --no-index"

TABLE = f"""
bash|sh|zsh|dash|ksh|ash|fish: @argv @runs:shell
builtin|nohup|busybox|chronic|unbuffer: {_RUNS} {_IDLE}
caffeinate: {_RUNS} -d -i -m -s -u -t= -w=
chroot: {_RUNS} @skip:1 @shell --userspec= --groups= --skip-chdir {_IDLE}
command: {_RUNS} -p idle:-v,-V
doas: {_RUNS} -u= -a= -n shell:-s idle:-C,-L
env: {_RUNS} @assigns @cd:chdir @last:split
  -i,--ignore-environment -0,--null -u,--unset= -C,--chdir= split:-S,--split-string=
  -v,--debug -a,--argv0= {_IDLE}
cross-env: {_RUNS} @assigns
exec: {_RUNS} -c -l -a=
flock: {_RUNS} @skip:1 -s,--shared -x,-e,--exclusive -n,--nonblock,--nb -u,--unlock -o,--close -F,--no-fork
  -w,--wait,--timeout= aside:-E,--conflict-exit-code= script:-c,--command= --verbose {_IDLE}
ionice: {_RUNS} -c,--class= -n,--classdata= -t,--ignore idle:-p,-P,-u
nice: {_RUNS} @number:adjustment -n,--adjustment= {_IDLE}
parallel: @argv @runs:hidden
rimraf: @argv @runs:rimraf
script: @argv @runs @skip:9 @how:aside script:-c,--command= -q,--quiet -e,--return -a,--append -f,--flush
setsid: {_RUNS} @how:aside -c,--ctty -f,--fork -w,--wait {_IDLE}
stdbuf: {_RUNS} -i,--input= -o,--output= -e,--error= {_IDLE}
strace|ltrace: {_RUNS} -f -F -c -C -t -T -r -q -v -y -x -e= -o= -p= -s= -u= -E= -P=
su|runuser: @argv @runs @skip:9 @shell script:-c,--command= -l,--login -m,-p,--preserve-environment program:-s,--shell=
  -g,--group=
sudo: {_RUNS} @assigns @cd:chdir -u,--user= -g,--group= -h,--host= -p,--prompt= -C,--close-from= -D,--chdir= -r,--role=
  -R,--chroot= -t,--type= -T,--command-timeout= -U,--other-user= -A,--askpass -B,--bell -E --preserve-env=? -S,--stdin
  -H,--set-home -k,--reset-timestamp -n,--non-interactive -P,--preserve-groups aside:-b,--background
  shell:-s,-i,--shell,--login idle:-l,-v,-V,-K,-e,--list,--validate,--edit {_IDLE}
taskset|chrt: {_RUNS} @skip:1 -a -c,--cpu-list -f -r -o -b -i idle:-p
time: {_RUNS} @assigns -p,--portability -v,--verbose -a,--append -q,--quiet -f,--format= -o,--output= {_IDLE}
timeout: {_RUNS} @skip:1 -s,--signal= -k,--kill-after= -p,--preserve-status -f,--foreground -v,--verbose {_IDLE}
gtimeout: =timeout
watch: {_RUNS}:script @how:repeatedly -n,--interval= -d,--differences=? -t,--no-title -b,--beep -e,--errexit
  -g,--chgexit -c,--color -p,--precise -x,--exec -w,--no-wrap {_IDLE}
xargs: {_RUNS}:xargs @how:repeatedly -0,--null -a,--arg-file= -d,--delimiter= -E= -e,--eof=? replace:-I,-J=
  replace:-i,--replace=? -L= -l,--max-lines=? -n,--max-args= -P,--max-procs= -s,--max-chars= -p,--interactive
  -r,--no-run-if-empty -t,--verbose -x,--exit -o,--open-tty {_IDLE}
xvfb-run: {_RUNS} -a,--auto-servernum -n,--server-num= -s,--server-args= -e,--error-file= -f,--auth-file= -w,--wait=
python: @posix @runs:module @last:module,code module:-m= code:-c= unbuffered:-u -V,--version -W=* -X=* <script~>
  <script_args*~>
coverage: @argv
coverage run: {_RUNS}:module @last:module module:-m,--module= --source= --include= --omit= --rcfile=
  --data-file= --context= --concurrency=
pytest: @exact -x,--exitfirst -v,--verbose+ -q,--quiet no_capture:-s keyword:-k= marker:-m= workers:-n,--numprocesses=
  last_failed:--lf,--last-failed collect_only:--co,--collect-only -h,--help -V,--version --maxfail= --cov=*
  --cov-report=* --cov-fail-under= --cov-config=/ plugins:-p=* -c,--config-file=/ -o,--override-ini=* report:-r=
  -W,--pythonwarnings=* --tb= --capture= --color= --durations= --timeout= --rootdir=/ --basetemp=/ --ignore=*/
  --ignore-glob=* --deselect=* --junitxml,--junit-xml=/ --log-level= --log-cli-level= --import-mode= --dist= --ds=
  <paths*/>
py.test: =pytest
pip: -q,--quiet -v,--verbose --python= --proxy= --log=/ --cache-dir=/ --no-cache-dir --timeout= --retries= --cert=/
  --trusted-host=* --isolated --no-input --disable-pip-version-check
pip install: -r,--requirement=*~ -e,--editable=*~ -c,--constraint=*~ -U,--upgrade --user --pre --no-deps {_INDEX}
  --force-reinstall --break-system-packages --dry-run -t,--target=/ --prefix=/ --root=/ --no-binary=* --only-binary=*
  --upgrade-strategy= -C,--config-settings=* --platform=* --python-version= --progress-bar= <packages*>
pip uninstall: -y,--yes -r,--requirement=*~ <packages*>
pip show: <packages*>
pip freeze|list: --format=
uv: @argv {_UV}
uv run: {_RUNS} {_UV} {_UV_RUN}
uv tool: @argv
uv tool run: {_RUNS}:package {_UV_RUN}
uv pip: @argv @runs:pip
uvx: {_RUNS}:package {_UV} {_UV_RUN}
poetry|pipenv|pdm|hatch|rye|pixi: @argv @cd:directory -C,--directory= -P,--project= -q,--quiet -v,--verbose
  -n,--no-interaction --no-ansi -e,--env,--environment=
poetry run: {_RUNS}
pipenv run: {_RUNS}
pdm run: {_RUNS}
hatch run: {_RUNS}
rye run: {_RUNS}
pixi run: {_RUNS}
pipx|conda|mamba|micromamba|bundle|bun: @argv
pipx run: {_RUNS}:package --spec= --python= --no-cache -q,--quiet -v,--verbose
conda run: {_RUNS} @cd:cwd -n,--name= -p,--prefix= --cwd= --no-capture-output --live-stream
mamba run: {_RUNS} @cd:cwd -n,--name= -p,--prefix= --cwd= --no-capture-output --live-stream
micromamba run: {_RUNS} @cd:cwd -n,--name= -p,--prefix= --cwd=
bundle exec: {_RUNS} --gemfile=
npx|bunx|pnpx: {_RUNS}:package {_NPX}
bun x: {_RUNS}:package {_NPX}
npm: @argv @exact --prefix= -w,--workspace= -s,--silent -g,--global
npm exec|x: {_RUNS}:package {_NPX}
pnpm: @argv @exact @cd:dir -C,--dir= -F,--filter= -r,--recursive -w,--workspace-root -s,--silent
pnpm exec|dlx: {_RUNS}:package --package= as_script:-c,--shell-mode --parallel
yarn: @argv @exact @cd:cwd --cwd= -s,--silent
yarn exec|dlx: {_RUNS}:package -p,--package= -q,--quiet
apt|apt-get|brew|cargo|gem|go|jest|just|make|mocha|node|nox|set|source|test|tox|unittest|vitest|printf: @argv
"""
