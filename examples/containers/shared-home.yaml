# One pod whose containers share a home, and so need no user, port or network. It takes Kubernetes 1.29 or later.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shop
spec:
  serviceName: shop
  replicas: 1
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7400
        runAsGroup: 7400
        fsGroup: 7400
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      # As a sidecar, the dispatcher is ready before the programs start, and stops after them.
      initContainers:
        - name: dispatcher
          image: zjms
          imagePullPolicy: IfNotPresent
          restartPolicy: Always
          command: [zjms-dispatcher]
          securityContext: &confined
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: &home
            - {name: home, mountPath: /var/lib/zjms}
          startupProbe:
            exec: {command: [zjms-admin, status]}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 1800
      # Put your own programs in the place of these two.
      containers:
        - name: sender
          image: zjms
          imagePullPolicy: IfNotPresent
          command: [sh, -c, 'trap exit TERM; while zjms-send queue:orders "one tin of beans"; do sleep 5 & wait; done']
          securityContext: *confined
          volumeMounts: *home
        - name: worker
          image: zjms
          imagePullPolicy: IfNotPresent
          command: [zjms-recv, 'queue:orders']
          securityContext: *confined
          volumeMounts: *home
  volumeClaimTemplates:
    - metadata:
        name: home
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
