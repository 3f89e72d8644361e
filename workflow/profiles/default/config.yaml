# Snakemake reads this unless another --workflow-profile is given.
# DVC and the work folders hold their own locks, and Snakemake's would outlive a killed run.
nolock: true
rerun-incomplete: true
scheduler: greedy
quiet: [rules, host, reason]
