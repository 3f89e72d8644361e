from boxcap.pipeline.stage import Stage


def preflight_if_long(stage: Stage) -> None: ...
