"""Asks aforo before sending a text, and tells it what the text cost.

    aforo serve --policy examples/python/aforo.yaml --decide 127.0.0.1:9281
    python3 examples/python/send_sms.py +14155550123 "Your code is 123456"
"""

import json
import math
import os
import sys
import urllib.error
import urllib.request

URL = os.environ.get("AFORO_URL", "http://127.0.0.1:9281")
TOKEN = os.environ.get("AFORO_DECIDE_TOKEN", "")
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def aforo(verb, **body):
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {TOKEN}"}
    request = urllib.request.Request(f"{URL}/v1/{verb}", json.dumps(body).encode(), headers)
    try:
        with direct.open(request, timeout=5) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        raise RuntimeError(json.load(error)["detail"]) from None


def send(phone, text):
    """Stands for your provider's call. Returns the segments that it billed."""
    print(f"sent to {phone}")
    return math.ceil(len(text) / 160)


if len(sys.argv) != 3:
    sys.exit(__doc__)
phone, text = sys.argv[1:]

decision = aforo("check", rule="send-sms", keys={"phone": phone})
if not decision["allowed"]:
    sys.exit(f"not sent: {decision['message']} (retry_after: {decision['retry_after']})")
aforo("settle", ticket=decision["ticket"], cost=send(phone, text))
