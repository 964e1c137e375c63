# Three servers on three nodes. They hold the world's journal, and any two are enough to go on.
apiVersion: v1
kind: Service
metadata:
  name: nats
  labels:
    app.kubernetes.io/name: nats
spec:
  clusterIP: None
  # The servers must find each other before any is ready.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: nats
  ports:
    - name: client
      port: 4222
    - name: cluster
      port: 6222
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nats
  labels:
    app.kubernetes.io/name: nats
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: nats
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
  labels:
    app.kubernetes.io/name: nats
spec:
  replicas: 3
  podManagementPolicy: Parallel
  serviceName: nats
  selector:
    matchLabels:
      app.kubernetes.io/name: nats
  template:
    metadata:
      labels:
        app.kubernetes.io/name: nats
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: nats
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: nats
          image: nats:2.11.8-alpine
          # Whoever NATS lets in, as a client or as a server, can read and change the world.
          args:
            - --config=/etc/nats/nats.conf
            - --auth=$(NATS_TOKEN)
            - --cluster=nats://route:$(NATS_TOKEN)@0.0.0.0:6222
            - "--routes=nats://route:$(NATS_TOKEN)@nats-0.nats:6222,nats://route:$(NATS_TOKEN)@nats-1.nats:6222,\
              nats://route:$(NATS_TOKEN)@nats-2.nats:6222"
            - --http_port=8222
          env:
            - name: SERVER_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: NATS_TOKEN
              valueFrom:
                secretKeyRef: { name: greenroom, key: nats-token }
          ports:
            - name: client
              containerPort: 4222
            - name: cluster
              containerPort: 6222
            - name: monitor
              containerPort: 8222
          livenessProbe:
            httpGet: { path: "/healthz?js-enabled-only=true", port: monitor }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /healthz, port: monitor }
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: { cpu: 250m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: store
              mountPath: /data
            - name: settings
              mountPath: /etc/nats
              readOnly: true
      volumes:
        - name: settings
          configMap:
            name: nats
  volumeClaimTemplates:
    - metadata:
        name: store
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
