# Changes take effect when the file is saved. Behind a load balancer, add its
# addresses as trusted_proxies.
rules:
  flood: {route: /*, by: ip, limit: 1200/1m}
