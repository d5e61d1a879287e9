package podspec

import corev1 "k8s.io/api/core/v1"

// TaintEffects are the effects that a taint may have, and a toleration may name.
var TaintEffects = []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
