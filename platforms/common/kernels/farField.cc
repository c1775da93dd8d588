// The far fields of body types, as FarField defines them.

typedef struct {
    /** The Coulomb constant, the screening, the cutoff (0 without a far field), and the sites' radius. */
    real4 constants;
    /** The first of the type's far sites, and their number. */
    int4 range, padding;
} FarFieldType;

typedef struct {
    int key;
    GLOBAL const FarFieldType* types;
    /** With the charge in w. */
    GLOBAL const real4* sites;
} FarFields;

/** Get the distance from a body's position at which its far field ends, or -1 if it has none. */
DEVICE real getFarFieldRadius(GLOBAL const FarFieldType* RESTRICT type) {
    return type->constants.z > 0 ? type->constants.z + type->constants.w : -1;
}

/** The gradient, and in w the value, of the potential of a type's far sites at a point in its body frame. */
DEVICE real4 sampleFarField(FarFields fields, GLOBAL const FarFieldType* RESTRICT type, real cutoff,
                            real3 point) {
    const real screening = type->constants.y;
    const real switchScale = 1 / (cutoff * (1 - FAR_SWITCH_START));
    const int4 range = type->range;
    real4 sum = make_real4(0, 0, 0, 0);
    for (int index = range.x; index < range.x + range.y; index++) {
        const real4 site = fields.sites[index];
        const real3 offset = point - getXyz(site);
        const real square = dot(offset, offset);
        const real clampedSquare = fmax(square, (real)(FAR_CORE_RADIUS * FAR_CORE_RADIUS));
        const real inverseClamped = RSQRT(clampedSquare);
        const real distance = 0.5f * (clampedSquare + square) * inverseClamped;
        const real inverseDistance = RECIP(distance);
        const real t =
            fmin(fmax(distance * switchScale - FAR_SWITCH_START / (1 - FAR_SWITCH_START), (real)0), (real)1);
        const real factor = 1 - t * t * (3 - 2 * t);
        const real term = site.w * EXP(-screening * distance) * inverseDistance;
        const real slope = 6 * switchScale * t * (t - 1) - factor * (screening + inverseDistance);
        sum += appendW(offset * (term * inverseClamped * slope), term * factor);
    }
    return sum * type->constants.x;
}
