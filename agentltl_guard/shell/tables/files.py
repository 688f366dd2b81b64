"""File, text and network utilities."""

_TARGET = """destination_dir:-t,--target-directory=/ -T,--no-target-directory -S,--suffix= --backup=? -v,--verbose
  <sources*/> <destination/!destination_dir>"""
_REPLACE = "-f,--force -i,--interactive -n,--no-clobber update:-u update:--update?"
_OWNER = "@deep:recursive -R,--recursive -v,--verbose --reference=/"
CONTEXT = "-A,--after-context= -B,--before-context= -C,--context= -m,--max-count= -e,--regexp=* -f,--file=*/"
MATCHING = """-i,--ignore-case -n,--line-number -v,--invert-match -l,--files-with-matches -c,--count -w,--word-regexp
  -o,--only-matching -F,--fixed-strings -q,--quiet --files-without-match"""
_SSH = "identity:-i=~ option:-o=* config:-F=/ jump:-J= cipher:-c="

# What tools make and can make again. Deleting it loses nothing, if git ignores it too.
BUILD_OUTPUT = """
    build builds _build .build dist dist-* out .output output bin obj target cmake-build-* release debug gen generated
    node_modules bower_components vendor deps Pods .venv venv .tox .nox .eggs *.egg-info *.dist-info wheels
    __pycache__ cache .cache *_cache *-cache .eslintcache .hypothesis .ipynb_checkpoints .gradle .terraform .dart_tool
    .next .nuxt .svelte-kit .turbo .vite .angular .astro .expo .docusaurus site _site storybook-static
    coverage coverage.* .coverage .coverage.* htmlcov .nyc_output test-results playwright-report reports junit.xml
    tmp .tmp temp log logs *.log *.tmp *.pyc *.pyo *.o *.a *.so *.class *.out *.test *.prof *.tsbuildinfo *.map
    .DS_Store
""".split()  # noqa: SIM905

# Tools that change no file of the project, unless their output is redirected.
ONLY_READ = """
    basename bat cat cd cmp cut diff dirname du echo exit false file grep head jq less ls md5sum more nl popd printf
    pushd pwd readlink realpath rg set sha256sum sleep stat tail test tr tree true wc yamllint
    git_add git_blame git_check_ignore git_diff git_grep git_log git_ls_files git_show git_status
""".split()  # noqa: SIM905

TABLE = f"""
7z a: <archive/> <paths*/>
7z l|x|e: directory:-o=?/ assume_yes:-y password:-p=? <archive/> <members*>
ack|ag: @argv -A= -B= -C= -G= --ignore=* <pattern> <paths*/>
awk: @posix -F,--field-separator= -v,--assign=* program_file:-f,--file=*/ -i,--include=* -e,--source=*
  <program!program_file,source> <paths*/>
gawk|mawk: =awk
base64: -d,-D,--decode -w,--wrap= <paths*/>
basename: -s,--suffix= -a,--multiple <names*>
cat: -n,--number -A,--show-all <paths*/>
cd: <path/>
chgrp: @argv {_OWNER} <group!reference> <paths*/>
chmod: {_OWNER} --mode= <mode!mode,reference> <paths*/>
chown: {_OWNER} --from= <owner!reference> <paths*/>
code: -n,--new-window -r,--reuse-window -g,--goto -d,--diff -w,--wait <paths*/>
column|comm|expand|fmt|fold|iconv|join|paste|pr|rev|shuf|zcat: @argv <paths*/>
cp: @deep:recursive,archive -r,-R,--recursive -a,--archive preserve:-p preserve:--preserve? --no-preserve= -l,--link
  -s,--symbolic-link --sparse= {_REPLACE} {_TARGET}
curl: -X,--request= -H,--header=*~ -d,--data,--data-ascii=*~ --data-raw=* --data-binary=*~ --data-urlencode=*~ --json=*~
  -F,--form=*~ --form-string=* -o,--output=*/ -O,--remote-name,--remote-name-all --output-dir=/ -J,--remote-header-name
  -T,--upload-file=~ -u,--user= -L,--location -s,--silent -S,--show-error -f,--fail -k,--insecure -I,--head -G,--get
  -v,--verbose -A,--user-agent= -e,--referer= -b,--cookie=~ -c,--cookie-jar=/ -D,--dump-header=/ -K,--config=/
  -E,--cert=~ --key=/ --cacert=/ -x,--proxy= -U,--proxy-user= -m,--max-time= --connect-timeout= --retry= --retry-delay=
  --retry-max-time= --max-redirs= -w,--write-out= -r,--range= -C,--continue-at= --resolve=* --limit-rate= --proto=
  --oauth2-bearer= --unix-socket=/ --noproxy= --trace=/ --trace-ascii=/ -z,--time-cond= urls:--url=* <urls*>
cut: -d,--delimiter= -f,--fields= -c,--characters= -b,--bytes= --output-delimiter= <paths*/>
dd: --if=/ --of=/ --bs= --count= --skip= --seek= --conv= --status=
declare: print:-p export:-x readonly:-r <names*>
typeset: =declare
diff: @deep:recursive unified:-u unified:--unified? context_lines:-U,-C= -r,--recursive -q,--brief -x,--exclude=*
  -I,--ignore-matching-lines=* -L,--label=* -W,--width= <paths*/>
dirname|printenv|which: <names*>
du: -s,--summarize -h,--human-readable -d,--max-depth= -B,--block-size= -t,--threshold= --exclude=* <paths*/>
echo: @posix no_newline:-n escapes:-e <words*>
ed: -s,-q,--quiet,--silent -p,--prompt= <paths*/>
export: print:-p unexport:-n <assignments*>
file|less|more|stat|tac|tree|unlink|bat|nl|realpath: @argv <paths*/>
find: @single @exact @runs:find @deep:delete exec:-exec,-execdir,-ok,-okdir=* -name= -iname= -lname=
  path_pattern:-path,-wholename,-ipath= -regex,-iregex= -regextype= -type= -xtype= -maxdepth= -mindepth= -mtime= -mmin=
  -atime= -amin= -ctime= -cmin= -newer,-anewer,-cnewer= -newermt= -size= -perm= -user= -group= -uid= -gid= -inum=
  -links= -samefile=/ -fstype= -delete -print -print0 -printf= output:-fprint,-fprint0,-fprintf,-fls=/ -ls -empty
  -prune follow_links:-L,-follow <paths*/>
grep: @deep:recursive @number:context -r,-R,--recursive,--dereference-recursive {MATCHING} -E,--extended-regexp
  -P,--perl-regexp files_without_match:-L {CONTEXT}
  --include=* --exclude=* --exclude-dir=* --exclude-from=/ -d,--directories= -D,--devices=
  -U,--binary --binary-files= --group-separator= --label= --color,--colour=? <pattern!regexp,file> <paths*/>
egrep|fgrep: =grep
gzip: @deep:recursive -d,--decompress -c,--stdout -k,--keep -f,--force -r,--recursive -S,--suffix= <paths*/>
gunzip: =gzip
head: @number:lines -n,--lines= -c,--bytes= <paths*/>
hexdump: -C,--canonical -n,--length= -s,--skip= -e,--format=* <paths*/>
hd: =hexdump
install: -m,--mode= -o,--owner= -g,--group= directories:-d,--directory create_leading:-D {_TARGET}
jq|yq: @argv @exact -f,--from-file=/ --indent= <filter!from_file> <paths*~>
kill: signal:-s,-n,--signal= <pids*>
ln: -s,--symbolic -f,--force destination_dir:-t,--target-directory=/ -S,--suffix= <paths*/>
ls: long:-l -a,--all -h,--human-readable -R,--recursive sort_time:-t -r,--reverse one_per_line:-1 -I,--ignore=*
  -w,--width= --sort= --time= --time-style= --color=? <paths*/>
md5sum: -c,--check <paths*/>
sha1sum|sha256sum: =md5sum
mkdir: -p,--parents -m,--mode= -v,--verbose <paths*/>
mktemp: -d,--directory -t tmpdir:-p= --tmpdir=? --suffix= <template>
mv: @deep {_REPLACE} {_TARGET}
nano: -B,--backup <paths*/>
od: -A,--address-radix= -t,--format= chars:-c -j,--skip-bytes= -N,--read-bytes= <paths*/>
patch: @cd:directory @adds:paths
  -p,--strip= -i,--input=/ -d,--directory=/ -R,--reverse -N,--forward -o,--output=/ -b,--backup
  --dry-run -f,--force -s,--quiet,--silent -F,--fuzz= -r,--reject-file=/ -z,--suffix= <file/> <patchfile/>
perl: @posix print_loop:-p loop:-n line_endings:-l autosplit:-a warnings:-w expression:-e,-E=* modules:-M,-m=*
  include:-I=* in_place:-i? split:-F=? <script~!expression> <paths*/>
pwd:
readlink: -f,--canonicalize <paths*/>
rg: @argv @exact @deep {MATCHING} {CONTEXT} -g,--glob=* --iglob=* -t,--type=* -T,--type-not=* -r,--replace=
  -d,--max-depth= -j,--threads= -M,--max-columns= --color= --sort= --files -u,--unrestricted+ -.,--hidden
  no_ignore:--no-ignore,--no-ignore-vcs,--no-ignore-parent -S,--smart-case --passthru,--passthrough
  <pattern!regexp,file,files> <paths*/>
rm: @deep:recursive -r,-R,--recursive -f,--force interactive:-i,-I,--interactive -d,--dir -v,--verbose <paths*/>
rmdir: -p,--parents <paths*/>
rsync: @exact @deep:recursive,archive -a,--archive -r,--recursive -v,--verbose -z,--compress -n,--dry-run -e,--rsh=
  --delete,--del,--delete-before,--delete-during,--delete-delay,--delete-after,--delete-excluded --exclude=* --include=*
  -f,--filter=* --exclude-from=/ --include-from=/ --files-from=/ --remove-source-files --chmod= --chown= --port=
  --bwlimit= --timeout= --link-dest=/ <sources*/> <destination/>
scp: @deep:recursive recursive:-r port:-P= limit:-l= {_SSH} <sources*/> <destination/>
sed: -n,--quiet,--silent extended:-E,-r,--regexp-extended -e,--expression=* script_file:-f,--file=/ -s,--separate
  -z,--null-data -l,--line-length= -i,--in-place? <script!expression,script_file> <paths*/>
shred: remove:-u remove:--remove? -n,--iterations= -s,--size= -z,--zero -f,--force -v,--verbose <paths*/>
sort: -r,--reverse -n,--numeric-sort -u,--unique -k,--key= -t,--field-separator= -o,--output=/ -S,--buffer-size=
  -T,--temporary-directory=/ <paths*/>
split: -l,--lines= -b,--bytes= -n,--number= -d,--numeric-suffixes -a,--suffix-length= -C,--line-bytes= <file/> <prefix>
sponge: append:-a <file/>
ssh: @posix port:-p= login:-l= forward_agent:-A tty:-t {_SSH} forward:-L,-R,-D,-W=* -b= -E= -e= -m= -O= -S= -w=
  <host> <command*>
strings: -n,--bytes= -a,--all -t,--radix= -e,--encoding= <paths*/>
tail: @number:lines -n,--lines= -c,--bytes= follow:-f,-F follow:--follow? -s,--sleep-interval= --pid= <paths*/>
tar: @deep -x,--extract,--get -c,--create -t,--list -z,--gzip -j,--bzip2 -J,--xz -v,--verbose -f,--file=/
  -C,--directory=/ -T,--files-from=/ -X,--exclude-from=/ --exclude=* --strip-components= -I,--use-compress-program=
  --transform=* --owner= --group= --remove-files <paths*/>
tee: -a,--append <paths*/>
touch: -c,--no-create -d,--date= -t= -r,--reference=/ <paths*/>
tr: -d,--delete -s,--squeeze-repeats -c,-C,--complement <sets*>
truncate: -s,--size= -r,--reference=~ -c,--no-create <paths*/>
uniq: -c,--count -f,--skip-fields= -s,--skip-chars= -w,--check-chars= <paths*/>
unzip: directory:-d=/ overwrite:-o never_overwrite:-n quiet:-q list:-l password:-P= <archive/> <members*>
vim: commands:-c,--cmd=* ex_mode:-e,-E silent:-s readonly:-R no_swap:-n -u= -S= <paths*/>
vi|nvim|view|ex: =vim
wc: -l,--lines -w,--words -c,--bytes -m,--chars <paths*/>
wget: -O,--output-document=~ -P,--directory-prefix=~ -q,--quiet -c,--continue --no-check-certificate -o,--output-file=/
  -i,--input-file=/ --header=* --user= --password= --post-data= --post-file=/ --body-file=/ --method= -U,--user-agent=
  -t,--tries= -T,--timeout= -l,--level= <urls*>
xxd: revert:-r,-revert plain:-p,-ps,-plain length:-l,-len= -c,-cols= -g= -s,-seek= <paths*/>
zip: @deep:recursive recursive:-r,--recurse-paths -q,--quiet -d,--delete -m,--move -P,--password= -x,--exclude=*
  <archive/> <paths*/>
"""
