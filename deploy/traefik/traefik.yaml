# Traefik's static configuration. In this folder, run: traefik --configFile traefik.yaml

global:
  checkNewVersion: false
  sendAnonymousUsage: false

entryPoints:
  web:
    address: ":8000"
    # Behind a CDN, list its ranges here and in the policy's trusted_proxies.
    forwardedHeaders:
      trustedIPs: []

providers:
  file:
    filename: routes.yaml
