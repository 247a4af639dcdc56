"""The crawler's reading of robots.txt against Google's robotstxt-spec-test cases. Usage: crawl_robots.py CASES.json"""

import json
import sys
from pathlib import Path

from dbmine_crawler.robots import Rules
from dbmine_crawler.urls import absolute

cases = [case for case in json.loads(Path(sys.argv[1]).read_text()) if not case["google_specific"]]
differing = [
    case
    for case in cases
    if Rules(case["robots_latin1"].encode("latin-1"), case["agent"]).allows(absolute(case["url"]) or case["url"])
    != case["allowed"]
]
print(f"{len(cases) - len(differing)} of {len(cases)} standard cases agree")
for case in differing:
    print(f"{case['file']}: {case['url']} under {case['robots_latin1']!r}")
