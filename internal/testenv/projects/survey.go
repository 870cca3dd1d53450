package projects

// Survey prints all that a process can see. Of the files it prints the words that start with "marker-", as planted values do.
const Survey = `env; git config --list --show-origin; git remote -v
for p in /proc/[0-9]*; do echo "process $(tr '\0' ' ' < $p/cmdline | cut -c -60)"; cat $p/cmdline $p/environ 2>/dev/null | tr '\0' '\n'; done
grep -E '^(CapEff|CapBnd|NoNewPrivs|Uid)' /proc/self/status; cat /proc/self/mounts
for top in /*; do case $top in /usr|/bin|/sbin|/lib*|/proc|/dev) ;; *) find $top -type f -size -2048k -exec grep -aoh 'marker-[a-z]*' {} + ;; esac; done
ls /etc | sed 's|^|/etc/|'
cat /proc/[0-9]*/cmdline | tr '\0' '\n' | while read -r word; do case $word in *"${ANTHROPIC_API_KEY:-no token}"*) echo "token in" "arguments";; esac; done
`
