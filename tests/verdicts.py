"""What `analyze` concludes, as data: tests assert on this, and never on its words."""

import json
import re
from functools import cached_property

STATUS = {"pass": 0, "fail": 1, "incomplete": 3}


def expand_hostlist(text):
    hosts = set()
    for prefix, ranges, suffix in re.findall(r"([^,\[\s]+)(?:\[([^\]]*)\]([^,\s]*))?", text):
        if not ranges:
            hosts.add(prefix)
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", ranges):
            hosts |= {f"{prefix}{n:0{len(first)}}{suffix}" for n in range(int(first), int(last or first) + 1)}
    return hosts


def hosts_of(endpoints):
    return {endpoint.split("/")[0] for endpoint in endpoints}


def as_faults(findings):
    """Sorted (kind, symptom, subjects...), of a verdict, a diff or what `simulate` planted."""
    return sorted((one["kind"], one["symptom"], *sorted(one["subjects"])) for one in findings)


def port_faults(symptom, endpoints):
    return sorted(("port", symptom, endpoint) for endpoint in endpoints)


class Verdict:
    def __init__(self, fabscope, *inputs):
        self.analyze = lambda *flags: fabscope("analyze", *inputs, *flags)
        answer = self.analyze("--json")
        assert answer.returncode in STATUS.values(), answer.stderr
        self.json = json.loads(answer.stdout)
        self.result = self.json["verdict"]
        assert answer.returncode == STATUS[self.result]
        self.findings = self.json["findings"]
        self.faults = as_faults(self.findings)
        self.kinds = {finding["kind"] for finding in self.findings}

    def __repr__(self):
        return self.analyze().stdout

    def criterion(self, name):
        """The worst result among the criteria of this name, or None."""
        results = {one["result"] for one in self.json["criteria"] if one["name"] == name}
        return next((result for result in ("broken", "unproven", "met") if result in results), None)

    def criteria(self, result):
        return {one["name"] for one in self.json["criteria"] if one["result"] == result}

    @property
    def suspect_pairs(self):
        return {tuple(sorted((one["src"], one["dst"]))) for one in self.json["suspects"]}

    @cached_property
    def good_hosts(self):
        return expand_hostlist(self.analyze("--format", "good-hosts").stdout)

    @cached_property
    def drained_hosts(self):
        lines = self.analyze("--format", "drain").stdout
        return expand_hostlist(",".join(re.findall(r"^scontrol update NodeName=(\S+)", lines, re.MULTILINE)))
