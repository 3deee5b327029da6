# "goreleaser release --snapshot --clean" builds everything into dist/ and publishes nothing.
version: 2
project_name: tickq

env:
  - CGO_ENABLED=0

before:
  hooks:
    - mkdir -p docs/deploy/completions
    - sh -c 'for shell in bash fish zsh powershell; do go run -trimpath ./cmd/tickq completion $shell >docs/deploy/completions/tickq.$shell || exit; done'
    - mv docs/deploy/completions/tickq.powershell docs/deploy/completions/tickq.ps1

builds:
  - main: ./cmd/tickq
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64, windows_arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    wrap_in_directory: true
    files:
      - LICENSE
      - "*.md"
      - src: docs/deploy/completions/*
        dst: completions

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    maintainer: The tickq authors
    license: MIT
    section: admin
    description: |-
      cron for a cluster that already has MySQL
      Every due time of every task runs on one machine, and can be accounted
      for and replayed afterwards.
    dependencies: [passwd]
    recommends: [ca-certificates]
    contents:
      - {src: docs/deploy/debian/tickq.service, dst: /usr/lib/systemd/system/tickq.service}
      # It holds the database's password. systemd reads it as root.
      - {src: docs/deploy/debian/tickq.default, dst: /etc/default/tickq, type: config, file_info: {mode: 0o600}}
      - {dst: /etc/tickq, type: dir}
      - {src: docs/deploy/completions/tickq.bash, dst: /usr/share/bash-completion/completions/tickq}
      - {src: docs/deploy/completions/tickq.fish, dst: /usr/share/fish/vendor_completions.d/tickq.fish}
      - {src: docs/deploy/completions/tickq.zsh, dst: /usr/share/zsh/vendor-completions/_tickq}
      - {src: LICENSE, dst: /usr/share/doc/tickq/copyright}
      - {src: CHANGELOG.md, dst: /usr/share/doc/tickq/CHANGELOG.md}
    scripts:
      postinstall: docs/deploy/debian/postinst
      preremove: docs/deploy/debian/prerm
      postremove: docs/deploy/debian/postrm

checksum:
  name_template: checksums.txt

# CHANGELOG.md is written for users; commit subjects are not.
changelog:
  disable: true

release:
  draft: true
