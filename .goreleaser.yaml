version: 2
project_name: aforo

env: [CGO_ENABLED=0]

before:
  hooks: [deploy/package/prepare]

builds:
  - main: ./cmd/aforo
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/aforo-go/aforo/internal/cli.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin]
    goarch: [amd64, arm64]

archives:
  - wrap_in_directory: true
    files:
      - LICENSE
      - README*
      - docs
      - deploy/{caddy,envoy,kubernetes,nginx,systemd,traefik}/*
      - {src: deploy/package/generated, dst: .}

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The aforo authors
    homepage: https://github.com/aforo-go/aforo
    license: Apache-2.0
    section: net
    description: |-
      Rate limiter and abuse guard
      A gateway and a decision service that enforce one policy with one set of counters.
    dependencies: [passwd]
    recommends: [ca-certificates]
    contents:
      - {src: deploy/systemd/aforo.service, dst: /usr/lib/systemd/system/aforo.service}
      - {src: deploy/systemd/aforo.yaml, dst: /etc/aforo/aforo.yaml, type: config}
      - {src: deploy/systemd/aforo.env, dst: /etc/aforo/aforo.env, type: config, file_info: {mode: 0600}}
      - {src: deploy/package/generated/completions/aforo.bash, dst: /usr/share/bash-completion/completions/aforo}
      - {src: deploy/package/generated/completions/aforo.zsh, dst: /usr/share/zsh/vendor-completions/_aforo}
      - {src: deploy/package/generated/completions/aforo.fish, dst: /usr/share/fish/vendor_completions.d/aforo.fish}
      - {src: deploy/package/generated/THIRD_PARTY_LICENSES, dst: /usr/share/doc/aforo/THIRD_PARTY_LICENSES}
      - {src: LICENSE, dst: /usr/share/doc/aforo/copyright}
      - {src: docs/*.md, dst: /usr/share/doc/aforo/}
    scripts:
      postinstall: deploy/package/postinst
      preremove: deploy/package/prerm
      postremove: deploy/package/postrm

checksum: {name_template: checksums.txt}
release:
  draft: true
  github: {owner: aforo-go, name: aforo}
