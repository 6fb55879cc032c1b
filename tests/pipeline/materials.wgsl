// What the materials of compile_time.rs have in common.

fn main() {
    keep(shoot(cell(), 0u));
}

fn noise(at: vec3f) -> f32 {
    let corner = dot(floor(at), vec3(1.0, 57.0, 113.0)) + vec4(0.0, 57.0, 113.0, 170.0);
    let weight = smoothstep(vec3(0.0), vec3(1.0), fract(at));
    let edges = mix(fract(sin(corner) * 4375.85), fract(sin(corner + 1.0) * 4375.85), weight.x);
    let faces = mix(edges.xz, edges.yw, weight.y);
    return mix(faces.x, faces.y, weight.z);
}

fn ggx(normal: vec3f, view: vec3f, light: vec3f, albedo: vec3f, roughness: f32) -> vec3f {
    let middle = normalize(view + light);
    let cosines = max(vec3(dot(normal, view), dot(normal, light), dot(normal, middle)), vec3(1e-4));
    let alpha2 = pow(roughness, 4.0);
    let spread = cosines.z * cosines.z * (alpha2 - 1.0) + 1.0;
    let masking = cosines.xy + sqrt(alpha2 + (1.0 - alpha2) * cosines.xy * cosines.xy);
    let fresnel = 0.04 + 0.96 * pow(1.0 - saturate(dot(view, middle)), 5.0);
    let gloss = alpha2 / (spread * spread * masking.x * masking.y);
    return mix(albedo, vec3(gloss), fresnel) * cosines.y;
}
