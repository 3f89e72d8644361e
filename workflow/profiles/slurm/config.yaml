# snakemake --workflow-profile workflow/profiles/slurm
# Shards and training runs go to Slurm. DVC and the light stages stay on the submit host.
executor: slurm
jobs: 64
local-cores: 8              # stages under way at once; most only wait for their job
config: [cluster=workflow/profiles/slurm]
nolock: true
rerun-incomplete: true
scheduler: greedy
quiet: [rules, host, reason]
latency-wait: 60
# With sacct, a cluster that keeps no accounts never reports a job as finished.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5

# What one job asks for. Add your slurm_partition and slurm_account here.
set-threads:
  job: 8
set-resources:
  job:
    gpu: 1
    mem_mb: 32000
    runtime: 240            # minutes; a job that runs out resumes at the next run
