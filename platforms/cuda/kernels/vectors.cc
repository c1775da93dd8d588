// The vector arithmetic that OpenCL has built in. OpenMM adds its own only to programs that it launches.

#undef DEVICE
#define DEVICE __device__ __forceinline__

template <class Vector>
using ScalarOf = decltype(Vector::x);

/** Apply a function to each component of two vectors of three or four. */
template <class Vector, class Function>
DEVICE Vector applyToComponents(Vector a, Vector b, Function function) {
    if constexpr (sizeof(Vector) == 4 * sizeof(a.x))
        return {function(a.x, b.x), function(a.y, b.y), function(a.z, b.z), function(a.w, b.w)};
    else
        return {function(a.x, b.x), function(a.y, b.y), function(a.z, b.z)};
}

template <class Vector, class Scalar = ScalarOf<Vector>>
DEVICE Vector operator+(Vector a, Vector b) {
    return applyToComponents(a, b, [](Scalar x, Scalar y) { return x + y; });
}

template <class Vector, class Scalar = ScalarOf<Vector>>
DEVICE Vector operator-(Vector a, Vector b) {
    return applyToComponents(a, b, [](Scalar x, Scalar y) { return x - y; });
}

template <class Vector, class Scalar = ScalarOf<Vector>>
DEVICE Vector operator-(Vector a) {
    return applyToComponents(a, a, [](Scalar x, Scalar) { return -x; });
}

template <class Vector, class Scalar = ScalarOf<Vector>>
DEVICE Vector operator*(Vector a, ScalarOf<Vector> factor) {
    return applyToComponents(a, a, [factor](Scalar x, Scalar) { return x * factor; });
}

template <class Vector, class = ScalarOf<Vector>>
DEVICE void operator+=(Vector& a, Vector b) {
    a = a + b;
}

template <class Vector, class = ScalarOf<Vector>>
DEVICE void operator-=(Vector& a, Vector b) {
    a = a - b;
}

// The rest is for vectors of three.

template <class Vector>
DEVICE ScalarOf<Vector> dot(Vector a, Vector b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

template <class Vector>
DEVICE Vector cross(Vector a, Vector b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
