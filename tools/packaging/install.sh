#!/bin/sh
# For make: install.sh install LIBRARY [COMMAND] | uninstall
set -eu

prefix=${INSTALL_PREFIX?}
case $prefix in
\~/*) prefix=$HOME/${prefix#??} ;; # as in prefix=~/.local, which only some shells expand
esac
root=${INSTALL_DESTDIR-}$prefix
library=$root/lib/libfeedshim.so
command=$root/bin/feedshim
manual=$root/share/man/man1/feedshim.1
PATH=$PATH:/sbin:/usr/sbin

# install(1) unlinks an older copy first, so jobs that are running keep theirs.
place() {
    install -D -m "$1" "$2" "$3"
    printf 'installed %s\n' "$3"
}

refresh_loader_cache() {
    if [ -z "${INSTALL_DESTDIR-}" ] && [ "$(id -u)" = 0 ]; then
        ${INSTALL_LDCONFIG:-true} || echo "The loader's cache could not be refreshed." >&2
    fi
}

explain_if_not_searched() {
    if [ -z "${INSTALL_DESTDIR-}" ] && ! ldconfig -p 2>/dev/null | grep -qF "=> $library"; then
        printf '%s\n' "The loader does not search $root/lib. Use 'feedshim run' or the full path in" \
            "LD_PRELOAD; for the bare name, list that folder in /etc/ld.so.conf and run ldconfig."
    fi
}

case $1 in
install)
    place 755 "$2" "$library"
    if [ $# -gt 2 ]; then
        place 755 "$3" "$command"
        place 644 tools/man/feedshim.1 "$manual"
    fi
    refresh_loader_cache
    explain_if_not_searched
    ;;
uninstall)
    rm -fv "$library" "$command" "$manual"
    refresh_loader_cache
    ;;
esac
