"""The label of a recording, and how a verdict is held against it."""

from __future__ import annotations

from runner.catalogue import JOB_FINDINGS, Workload
from runner.rig import Json

PROVENANCE = "model-labelled: written by a language model from how the workload is built, not from any verdict"
LEAST_CHECKPOINT_RATE = 15e6  # 50 MB/s for a third of the time


def expectation(workload: Workload, seconds: float) -> Json:
    """What watching the workload for this long should show."""
    truth = workload.truth
    shown = truth and seconds >= truth.suspected_after
    allowed = [*workload.tolerated, *([truth.id] if truth else [])]
    return {
        "state": workload.state,
        "other_states": list(workload.other_states),
        "findings": [{"id": truth.id, "cause": truth.cause, "suspected": seconds < truth.confirmed_after}]
        if truth and shown
        else [],
        "too_short_for": [truth.id] if truth and not shown else [],
        "absent": [finding for finding in (*JOB_FINDINGS, *workload.ruled_out) if finding not in allowed],
        "where": {"finding": truth.id, "first": truth.where, "least_part": truth.least_part}
        if truth and truth.where
        else None,
        "activity": workload.activity,
    }


def doubts(workload: Workload, measured: Json, gpu_uuid: str, cuda_uuid: str | None) -> list[str]:
    """Signs, none of them from gpuwhy, that the workload did not run as it is built to."""
    found = []
    share, (least, most) = measured["in_steps_ratio"], workload.in_steps
    if not least <= share <= most:
        found.append(f"it spent {share:.0%} of its time in GPU steps, and is built for {least:.0%} to {most:.0%}")
    writes = measured["storage_written_bytes_per_second"] or 0
    if workload.truth and workload.truth.id == "checkpoint-stalls" and writes < LEAST_CHECKPOINT_RATE:
        found.append(f"only {writes / 1e6:.0f} MB/s of its writes were seen to reach storage")
    if cuda_uuid and not gpu_uuid.endswith(cuda_uuid):
        found.append(f"it ran on {cuda_uuid}, which is not the GPU that was recorded")
    return found


def doubts_of_parameters(workload: Workload, parameters: Json) -> list[str]:
    return [
        f"{name} is {parameters[name]:g}, and is built to be from {least:g} to {most:g}"
        for name, (least, most) in workload.parameters.items()
        if not least <= parameters[name] <= most
    ]


def _wrong_place(wanted: Json, where: list[Json]) -> list[str]:
    if not where:
        return ["no line is named"]
    first = where[0]
    if wrong := [f"{key} is {first[key]}" for key, value in wanted["first"].items() if first[key] != value]:
        return wrong
    part = first["share"] / sum(spot["share"] for spot in where)
    return [f"{first['function']} has only {part:.0%} of the idle time"] if part < wanted["least_part"] else []


def _disagreements_in_stacks(expected: Json, verdict: Json) -> list[str]:
    found = []
    if wanted := expected["where"]:
        same = [finding for finding in verdict["findings"] if finding["id"] == wanted["finding"]]
        found += _wrong_place(wanted, same[0]["where"]) if same else []
    if expected["activity"]:
        activities = (verdict["gpus"][0]["python"] or {}).get("activities")
        most = activities[0]["activity"] if activities else "unknown"
        found += [f"the main activity is {most}"] if most != expected["activity"] else []
    return found


def disagreements(expected: Json, verdict: Json) -> list[str]:
    """`verdict` is the output of `gpuwhy explain --json`."""
    if not verdict["gpus"]:
        return ["no GPU in the verdict"]
    found = []
    state = verdict["gpus"][0]["state"]
    if state not in (expected["state"], *expected["other_states"]):
        found.append(f"state is {state}")
    for wanted in expected["findings"]:
        same = [finding for finding in verdict["findings"] if finding["id"] == wanted["id"]]
        if not same:
            found.append(f"{wanted['id']} is missing")
        elif wanted["cause"] and all(finding["cause"] != wanted["cause"] for finding in same):
            found.append(f"cause is {same[0]['cause']}")
        elif all(finding["suspected"] != wanted["suspected"] for finding in same):
            found.append(f"{wanted['id']} is {'confirmed' if wanted['suspected'] else 'only suspected'}")
    found += [f"{finding['id']} is wrong" for finding in verdict["findings"] if finding["id"] in expected["absent"]]
    return found + _disagreements_in_stacks(expected, verdict)
