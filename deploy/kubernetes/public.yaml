# The gateways that your ingress points at. They hold no key.
apiVersion: apps/v1
kind: Deployment
metadata: { name: firstcome-public }
spec:
  replicas: 2
  selector: { matchLabels: { app: firstcome-public } }
  strategy: { rollingUpdate: { maxUnavailable: 0 } }
  template:
    metadata: { labels: { app: firstcome-public } }
    spec:
      automountServiceAccountToken: false
      # Kubernetes would otherwise set FIRSTCOME_ variables of its own for each Service.
      enableServiceLinks: false
      securityContext: { runAsNonRoot: true, runAsUser: 65534, seccompProfile: { type: RuntimeDefault } }
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: { app: firstcome-public } }
      containers:
        - name: gateway
          image: firstcome:0.2.0
          args: [gateway]
          envFrom: [{ secretRef: { name: firstcome } }]
          env:
            # It goes on serving while the endpoints are updated, and then drains within 7 s.
            - { name: FIRSTCOME_STOP_DELAY, value: "10" }
            - { name: FIRSTCOME_SERVE, value: public }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          resources: { requests: { cpu: "1", memory: 128Mi }, limits: { memory: 1Gi } }
          ports: [{ name: http, containerPort: 8080 }, { name: metrics, containerPort: 9090 }]
          startupProbe: { httpGet: { path: /healthz, port: metrics }, periodSeconds: 2, failureThreshold: 60 }
          livenessProbe: { httpGet: { path: /healthz, port: metrics }, timeoutSeconds: 5 }
          # Not /readyz: while one server is away, each gateway still serves what does not need it.
          readinessProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 2, timeoutSeconds: 5 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: firstcome-public }
spec: { maxUnavailable: 1, selector: { matchLabels: { app: firstcome-public } } }
---
apiVersion: v1
kind: Service
metadata: { name: firstcome-public }
spec: { selector: { app: firstcome-public }, ports: [{ port: 80, targetPort: http }] }
