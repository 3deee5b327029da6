# Three nodes, each a producer and a worker. See docs/install.md for the image and the Secret.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tickq
data:
  tickq.yaml: |
    tasks:
      hello:
        schedule: "@every 5s"
        run: echo "the tick of $TICKQ_FIRE_TIME ran on $(hostname)"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tickq
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: tickq}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tickq}
    spec:
      # Longer than --stop-timeout, so that interrupted ticks end and are recorded.
      terminationGracePeriodSeconds: 330
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tickq}
      containers:
        - name: tickq
          image: registry.example.com/tickq:1 # Build it from the Dockerfile.
          args: [run, --file=/etc/tickq/tickq.yaml, "--listen=:8080", --stop-timeout=5m]
          envFrom:
            - secretRef: {name: tickq} # TICKQ_DB, the tokens, and the task file's ${VAR}.
          ports:
            - {name: http, containerPort: 8080}
          # /healthz fails while the database is away. As a liveness probe it would restart
          # every node during an outage, and kill ticks that would have survived it.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          # The port is open from the start, with or without a database.
          livenessProbe:
            tcpSocket: {port: http}
            periodSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 128Mi} # Add what your commands need.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tasks, mountPath: /etc/tickq, readOnly: true}
      volumes:
        - name: tasks
          configMap: {name: tickq}
