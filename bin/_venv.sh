# Sourced by the scripts beside it. Sets $root and $venv, and defines `prepare [EXTRA]` and `prepare_for`.
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
venv=$root/.venv

# Installs the checkout into .venv, unless this pyproject.toml is already installed from this place.
prepare() {
  local extra=${1:-} stamp wanted
  stamp=$venv/.installed$extra
  wanted=$(cksum "$root/pyproject.toml")
  [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && return
  mkdir -p "$venv"
  (
    flock 9 # Both edges may be started at once in a fresh clone.
    [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ] && exit
    python=$(command -v python3.11 || command -v python3) || true
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "cmvr-es needs Python 3.11 or newer on PATH, as python3.11 or python3."
      exit 1
    fi
    echo "Setting up $venv; this happens once and takes about a minute."
    "$python" -m venv "$venv"
    "$venv/bin/python" -m pip install --disable-pip-version-check --editable "$root${extra:+[$extra]}"
    echo "$wanted" | tee "$venv/.installed" >"$stamp"
  ) 9>"$venv/.lock" >&2
}

# Takes a program's arguments, and adds the extra that they need.
prepare_for() {
  case " $* " in
    *" --view "*) prepare view ;;
    *" --lerobot"[\ =]*) prepare camera ;;
    *) prepare ;;
  esac
}
