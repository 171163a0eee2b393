# The agent reads freely, and each push waits for a person. run.sh fills in the mock's port.
rules:
  - ask: git.example.test:PORT
    name: pushes
    methods: [POST]
    paths: ["/*/git-receive-pack"]
  - allow: git.example.test:PORT
secrets: [GIT_TOKEN]
