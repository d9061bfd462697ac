# Clients see your certificate: COMPOSE_FILE=docker-compose.yml:deploy/own-certificate.yml
services:
  files:
    environment:
      TRUSTMESH_CERTIFICATE: /tls/fullchain.pem
      TRUSTMESH_PRIVATE_KEY: /tls/privkey.pem
  gateway:
    volumes: ["${TRUSTMESH_TLS:?name the folder that holds fullchain.pem and privkey.pem}:/tls:ro"]
