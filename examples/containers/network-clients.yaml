# Workers for dispatcher.yaml. All that they have is the secret zjms-worker, which holds a user's settings file.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 3
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 7400
        runAsGroup: 7400
        fsGroup: 7400
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: zjms
          imagePullPolicy: IfNotPresent
          command: [zjms-recv, 'queue:orders', --exec, 'tr a-z A-Z; echo'] # or your own program
          env:
            - {name: ZJMS_CONFIG, value: /run/zjms/zjms.conf}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /run/zjms, readOnly: true}
      volumes:
        - name: settings
          secret: {secretName: zjms-worker, defaultMode: 0440}
