global:
  # Keep this at 30 s or less: the rules take rates over a minute, and greenroom_mailbox_depth_peak looks back 30 s.
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - rules/*.yml

scrape_configs:
  # The alerts GreenroomDown and GreenroomRestarting find the service by this name.
  - job_name: greenroom
    static_configs:
      - targets: ["greenroom:7878"]
