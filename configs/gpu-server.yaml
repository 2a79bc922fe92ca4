# Three groups share a machine with eight GPUs, which are found through the driver.
#   sudo negotiator start --system --config configs/gpu-server.yaml

settings:
  PRIORITY_HALFLIFE: 3 * 24 * $(HOUR)   # who ran much in the last few days yields to who did not
  MEMORY: $(DETECTED_MEMORY) * 9 / 10   # leave some for the system
  # DEFAULT_JOB_TIME: 12h               # with time limits, small jobs can start ahead of a wide one
  # MAX_JOB_TIME: 7d
  # DEFAULT_JOB_MEMORY: 8G
  NEGOTIATOR_HTTP_ADDRESS: 9150         # the live page, for this machine alone

groups:                                 # members are users, or Unix groups after an @
  vision:
    quota: 50%                          # of the machine: four GPUs, or half its cores or memory
    accept_surplus: true                # may use what the others leave
    members: ["@vision"]
  speech:
    quota: 25%
    accept_surplus: true
    members: ["@speech"]
  students:
    quota: 25%
    accept_surplus: true
    ceiling: {gpus: 4}                  # even when the machine is empty
    members: ["@students"]

limits:
  each_user: {per_user: [all], gpus: 8, jobs: 64}
