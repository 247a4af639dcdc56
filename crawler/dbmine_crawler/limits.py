"""The fixed limits. docs/crawling.md lists them."""

URL_LENGTH = 8_000
LINKS_A_PAGE = 100_000
NESTING = 10_000
PARSE_SECONDS = 20.0
PARSE_BYTES = 2 << 30
HEADER_BYTES = 64 << 10
REDIRECTS = 20
TABLE_CELLS = 10_000_000

ATTEMPTS = 3
LONGEST_WAIT_SECONDS = 300.0  # a host that asks for more is left for a later call
FAILURES_IN_A_ROW = 30
OPEN_REQUESTS = 256
COOKIES_A_SITE = 180

ROBOTS_BYTES = 1 << 20
ROBOTS_SECONDS = 24 * 3600.0
FILE_REDIRECTS = 5  # of robots.txt and sitemaps
SITEMAP_BYTES = 64 << 20
SITEMAP_URLS = 250_000
SITEMAP_NESTING = 5
SITEMAPS = 50_000

LEASE_SECONDS = 10.0  # a worker that hears nothing from the caller for this long drops its requests
LOSSES = 4  # of the workers that had one request

QUEUED_A_HOST = 250_000
QUEUED = 500_000
