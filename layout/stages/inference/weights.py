"""Weights join their only consumer."""

from __future__ import annotations

from .parts import Flow, Hold, Part, gather


def join_weights(flow: Flow) -> Flow:
    host = list(range(len(flow.parts)))
    for at in reversed(host):
        hosts = {host[other] for other in flow.after[at]}
        if flow.parts[at].is_weight and len(hosts) == 1:
            [only] = hosts
            if flow.parts[only].hold is not Hold.FIXED and not flow.parts[only].is_weight:
                host[at] = only
    joined: dict[int, list[Part]] = {}
    for part, at in zip(flow.parts, host, strict=True):
        joined.setdefault(at, []).append(part)
    groups = []
    for *weights, op in joined.values():
        if weights:
            # It still counts as the op that it is, so that blocks match however their weights are stored.
            groups.append(gather([*weights, op], op.kind, op.name))
            groups[-1].token, groups[-1].hold, groups[-1].is_op = op.token, op.hold, True
    return flow.with_groups(groups)
