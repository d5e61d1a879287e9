# A custom kind with a default, a CEL rule, status, scale and its own columns.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kettles.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Kettle, plural: kettles}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.cups, statusReplicasPath: .status.poured}
      additionalPrinterColumns:
        - {name: Cups, type: integer, jsonPath: .spec.cups}
        - {name: Tea, type: string, jsonPath: .spec.tea}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [cups]
              x-kubernetes-validations:
                - {rule: "self.tea != 'green' || self.cups <= 4", message: green tea is made four cups at a time}
              properties:
                cups: {type: integer, minimum: 1, description: How many cups to boil.}
                tea: {type: string, enum: [black, green], default: black}
            status:
              type: object
              properties:
                poured: {type: integer}
