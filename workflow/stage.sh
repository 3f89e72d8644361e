# The command of every stage in dvc.yaml.
# PYTHONPATH makes a temporary experiment run its own copy of the code, not the installed one.
command -v boxcap >/dev/null || PATH="${DVC_ROOT:-.}/.venv/bin:$PATH"
PYTHONPATH=src exec python -m boxcap.stages "$@"
