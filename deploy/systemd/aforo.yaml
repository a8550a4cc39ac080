# A loose limit to start from. Changes take effect when the file is saved.
# See /usr/share/doc/aforo/recipes.md, and run: aforo check --policy /etc/aforo/aforo.yaml

# Whose X-Forwarded-For is believed: a proxy on this machine.
trusted_proxies: [127.0.0.1, "::1"]

rules:
  flood: {route: /*, by: ip, limit: 1200/1m}
