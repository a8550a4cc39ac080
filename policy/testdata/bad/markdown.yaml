```yaml
rules:
  a: {by: ip, limit: 1/1m}
```
