trusted_proxies: [10.0.0.0/33, 10.0.0.256, "*", Private, "10.0.0.1:80"]
client_ip_header: Real IP
on_store_failure: open
jwt: {jwks: id.example.com/keys, secret_env: $SECRET, from: query.token}
turnstile: {site_key: abc}
entrypoints: [/hook]
accept: {wrong-key: , shared-address: " "}
rules:
  a: {by: ip, limit: 1/1m}
