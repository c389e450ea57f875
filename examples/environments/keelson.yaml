# Cloud resources that carry this owner tag belong to this repository.
owner: keelson

# A commit to the shared base reaches one environment after another.
waves:
  - {name: dev, clusters: [dev.example.com], soak: 15m}
  - {name: staging, clusters: [staging.example.com], soak: 1h}
  - {name: prod}
