"""Which images the node service runs on, as far as a name tells: it needs apt and Python 3.11."""

import re

SUPPORTED = "Ubuntu 24.04"
_SUPPORTED = re.compile(r"(?i)ubuntu.*(24\.04|2404|noble)")
# As their publishers name them, or as an SSM parameter does. A name of one's own is only unknown.
_OTHERS = {
    r"ubuntu[-\w]*/(images[-\w]*/[-\w]+/ubuntu-(pro-server-)?[a-z]+-|server[-\w]*/)"
    r"(1\d|2[0-2])\.\d\d": "an older Ubuntu",
    r"(amzn2?|al202\d)-ami-|ami-amazon-linux|amazon-eks-": "Amazon Linux",
    r"bottlerocket[-/]": "Bottlerocket",
    r"debian-(9|10|11|stretch)-": "an older Debian",
    r"Flatcar-": "Flatcar",
    r"RHEL[-_]": "Red Hat Enterprise Linux",
    r"Rocky-\d|AlmaLinux OS|CentOS |Fedora-C": "a system without apt",
    r"suse-sles-": "SUSE Linux",
    r"Windows_Server-": "Windows",
}


def is_supported(name: str) -> bool:
    return bool(_SUPPORTED.search(name))


def other_system(name: str) -> str | None:
    found = (system for form, system in _OTHERS.items() if re.search(f"(^|/)({form})", name))
    return next(found, None)
