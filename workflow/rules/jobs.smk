"""The jobs of one stage: the shards of `detect` or `extract`, or one training run.

boxcap.pipeline.jobs writes the config. A job is a bare command that needs no DVC repository.
"""


rule all:
    input:
        expand("{job}.done", job=config["jobs"]),


rule job:
    output:
        touch("{job}.done"),
    log:
        "{job}.log",
    threads: config["threads"]
    params:
        root=config["root"],
        command=config["command"],
    shell:
        "(cd {params.root:q} && BOXCAP_JOB={wildcards.job} BOXCAP_CORES={threads} {params.command})"
        " > {log:q} 2>&1"
